"""The Kafka driver: one engine and one transactional producer for each partition."""
