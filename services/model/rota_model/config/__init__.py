"""queues.yaml: its model and validation."""
