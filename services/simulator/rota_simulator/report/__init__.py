"""The results of a simulation or a what-if, for the terminal and as a web page."""
