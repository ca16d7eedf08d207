"""Which asks are worth new nodes: only as many as quota would let run. Each is reported once."""

from collections.abc import Hashable, Iterator
from functools import cache

from rota_core.changes.removals import oldest_first
from rota_model.policy.quota import group_limit, user_limit
from rota_model.state import Application, Ask, Queue, Shape
from rota_model.state.resources import Resource, add, total_of, within


def _bounds(app: Application) -> Iterator[tuple[Hashable, Queue, Resource, Resource]]:
    """Each maximum and limit but the cluster's size: its name, its queue, what is used of it, and itself."""
    for queue in app.queue.lineage:
        if queue.parent is not None and queue.max:
            yield queue, queue, queue.allocated, queue.max
        for name, limit, table in (
            (app.user, user_limit(queue, app.user), queue.users),
            (app.group, group_limit(queue, app.group), queue.groups),
        ):
            if limit is not None:
                yield (id(table), name), queue, table[name].resource if name in table else {}, limit.maxResources


def within_quota(asks: list[Ask]) -> list[Ask]:
    """Of all the asks that lack only nodes, the unreported among the oldest that fit in quota together."""
    if all(ask.scale_up_reported for ask in asks):
        return []
    bounds = cache(lambda app: list(_bounds(app)))
    counted: dict[Hashable, Resource] = {}
    found = []
    beyond: set[tuple[Application, Shape]] = set()  # the totals only grow, so what has not fitted never will
    for ask in oldest_first(asks):
        if (ask.app, ask.shape) in beyond:
            continue
        totals = [(counted.setdefault(name, dict(used)), most) for name, _, used, most in bounds(ask.app)]
        if all(within(ask.shape.amounts, total, most) for total, most in totals):
            for total, _ in totals:
                add(total, ask.shape.amounts)
            if not ask.scale_up_reported:
                found.append(ask)
        else:
            beyond.add((ask.app, ask.shape))
    return found


def surely_within_quota(asks: list[Ask]) -> list[Ask]:
    """The unreported of those whose quota would hold all that waits, which needs no look at the other asks."""

    @cache
    def ample(app: Application) -> bool:
        return all(
            within(tuple(total_of((used, queue.pending)).items()), {}, most) for _, queue, used, most in _bounds(app)
        )

    return oldest_first(ask for ask in asks if not ask.scale_up_reported and ample(ask.app))
