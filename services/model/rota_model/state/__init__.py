"""Nodes, queues and applications, and the fold that builds them from events."""
