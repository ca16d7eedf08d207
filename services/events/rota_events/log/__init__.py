"""The Log protocol, on Kafka and on SQLite."""
