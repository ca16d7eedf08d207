"""Progress of a long command, on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LINE_EVERY = 2.0


@contextmanager
def showing(doing: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done. A quick command shows nothing."""
    terminal = sys.stderr.isatty()
    due, pause, shown = time.monotonic() + 0.5, 0.1 if terminal else _LINE_EVERY, False

    def show(share: float) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) >= due:
            due, shown, share = now + pause, True, min(share, 1)
            bar = f"\r{doing} {'━' * round(share * 30):·<30} {share:4.0%}"
            print(bar if terminal else f"{doing}: {share:.0%}\n", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if terminal and shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
