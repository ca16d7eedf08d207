"""The core decides, and is the only writer of events."""
