"""One module for each command of `rota`."""
