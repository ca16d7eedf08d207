"""Work that looks at every allocation. In a large cluster it takes a second, and must not hold up the projector."""

from collections.abc import Callable

from rota_events.forking import in_child
from rota_events.projector.view import View

LARGE = 10_000
_AT_ONCE = 2


class Aside:
    def __init__(self) -> None:
        self._children = 0

    async def run(self, view: View, work: Callable[[], bytes]) -> bytes:
        """The work sees the view as it is now, and must not use the store. Each child can cost a copy of the state."""
        if view.size < LARGE or self._children >= _AT_ONCE:
            return work()
        self._children += 1
        try:
            return await in_child(work)
        finally:
            self._children -= 1
