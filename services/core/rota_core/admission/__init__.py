"""A request becomes events or a rejection."""
