"""Workload traces: reading them, and running them on a cluster."""
