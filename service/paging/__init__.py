"""Sending open incidents to Alertmanager."""
