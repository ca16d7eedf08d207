"""The log, and all that is read from it."""
