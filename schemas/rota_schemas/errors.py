"""The base of every error that a user can mend."""


class RotaError(Exception):
    """Its message names the place, the cause and the mend. Commands print it without a traceback and exit 1."""
