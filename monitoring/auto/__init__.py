"""`auto`, the default detector: it learns what is normal for each stream, and follows incidents."""
