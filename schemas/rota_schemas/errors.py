"""The base of every error that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class RotaError(Exception):
    """Its message names the place, the cause and the mend. Commands print it without a traceback and exit 1."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raises a RotaError that task groups have wrapped as itself, so that it is reported without a traceback."""
    try:
        yield
    except ExceptionGroup as group:
        ours, others = group.split(RotaError)
        if others:
            raise
        error: BaseException | None = ours
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        assert error is not None
        raise error from None
