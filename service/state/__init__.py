"""Durable state: the journal, its records, and the migrations of released formats."""
