"""Views, history and explanations, from the events alone."""
