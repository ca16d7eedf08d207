"""The demo: a made-up cluster with a past, run by the real services."""
