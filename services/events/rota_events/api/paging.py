"""The envelopes of /rota/v1: every reply says which event it reflects, and a list says how to get more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Query, Request, Response

from rota_events.api.context import TheView, reply
from rota_events.projector.view import View

T = TypeVar("T")


@dataclass
class Stamped:
    """`seq` is the last event reflected. `now` is the present, or in a past view the time asked for."""

    seq: int
    now: int


@dataclass
class Page(Stamped, Generic[T]):
    """`next` is the URL of the following page of this same view, if there is one. History has no `total`."""

    items: list[T]
    total: int | None
    next: str | None


@dataclass
class Pager:
    request: Request
    view: View
    offset: int
    limit: int

    def of(self, things: Sequence[T], row: Callable[[T], object] = lambda thing: thing) -> Response:
        """A page of `things`. Rows are made only for those on it."""
        end = self.offset + self.limit
        return self.page(list(map(row, things[self.offset : end])), len(things), end < len(things) and {"offset": end})

    def page(self, items: Sequence[object], total: int | None, onward: dict[str, int] | bool) -> Response:
        view, url = self.view, None
        if isinstance(onward, dict):
            kept = [
                pair for pair in self.request.query_params.multi_items() if pair[0] not in ("at", "at_seq", *onward)
            ]
            url = f"{self.request.scope['path']}?{urlencode([*kept, ('at_seq', view.seq), *onward.items()])}"
        return reply(Page(view.seq, view.now, list(items), total, url), view)


async def _pager(
    request: Request,
    view: TheView,
    offset: Annotated[int, Query(ge=0, le=2**31, description="How many to pass over.")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most to return.")] = 500,
) -> Pager:
    return Pager(request, view, offset, limit)


ThePager = Annotated[Pager, Depends(_pager)]
