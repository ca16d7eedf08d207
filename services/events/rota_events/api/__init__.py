"""REST, metrics and the web page."""
