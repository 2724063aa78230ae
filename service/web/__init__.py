"""The HTTP API, the same over both drivers."""
