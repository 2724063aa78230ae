"""The engine, and the drivers that feed it: a Kafka worker and an embedded server."""
