"""The scheduling passes, their indexes and timers."""
