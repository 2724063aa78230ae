"""What the console shows, read from an engine on demand."""
