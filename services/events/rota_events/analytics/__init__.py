"""Chargeback and export: what is read from the log in bulk."""
