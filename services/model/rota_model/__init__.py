"""What a cluster is. Pure: no I/O, clock or randomness."""
