"""The embedded driver: one engine, with its state in SQLite."""
