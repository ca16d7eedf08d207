"""What guarantees and priorities let one queue take from others."""

from collections import defaultdict
from collections.abc import Iterator

from rota_model.policy.order import MAX_PRIORITY
from rota_model.policy.quota import committed
from rota_model.state import Ask, Queue
from rota_model.state.resources import Amounts, Resource, add, within


def scope(ask: Ask) -> Queue:
    """Victims come from under the first queue up that is a fence, is full, or is root: no others would help."""
    for queue in ask.app.queue.lineage:
        if queue.settings.preemptionPolicy == "fence" or not within(
            ask.shape.amounts, committed(queue, ask), queue.max
        ):
            break
    return queue


def priority_cutoffs(ask: Ask, top: Queue) -> Iterator[tuple[Queue, int]]:
    """Each other queue under `top` that holds applications, with the highest priority that the ask may take there."""
    priority, came_from = ask.priority, None
    for queue in ask.app.queue.lineage:
        settings = queue.settings
        priority = settings.priorityOffset + (0 if settings.priorityFence else priority)
        for child in queue.children.values():
            if child is not came_from:
                yield from _descend(child, priority, exposed=False)
        if queue is top:
            return
        came_from = queue


def _descend(queue: Queue, priority: int, *, exposed: bool) -> Iterator[tuple[Queue, int]]:
    if not queue.allocated:
        return
    settings = queue.settings
    if not settings.priorityFence:
        priority -= settings.priorityOffset
    elif settings.priorityOffset > priority:
        return
    else:
        exposed = True
    if queue.apps and settings.preemptionPolicy != "disabled":
        yield queue, MAX_PRIORITY if exposed else priority
    for child in queue.children.values():
        yield from _descend(child, priority, exposed=exposed)


def guarantors(leaf: Queue) -> list[Queue]:
    """The queues whose guarantee an ask preempts under: its leaf's own if it has one, else all above it."""
    return [leaf] if leaf.settings.guaranteed else [queue for queue in leaf.lineage if queue.settings.guaranteed]


class Tally:
    """Queues' usage as it will be once preemption under way is over, less the victims picked so far for this ask."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        leaf = ask.app.queue
        self._own = set(leaf.lineage)
        self._guarantors = guarantors(leaf)
        self._ignored = self._own if leaf.settings.guaranteed else set()
        self._taken: defaultdict[Queue, Resource] = defaultdict(dict)
        self._total: Resource = {}

    def used(self, queue: Queue, name: str) -> int:
        used = queue.allocated.get(name, 0) - queue.preempting.get(name, 0)
        if queue in self._taken:
            used -= self._taken[queue].get(name, 0)
        if queue in self._own:
            used += queue.promised.get(name, 0) - (self._ask.resource.get(name, 0) if self._ask.promised else 0)
        return used

    def take(self, victim: Ask, sign: int = 1) -> None:
        add(self._total, victim.shape.amounts, sign)
        for queue in victim.app.queue.lineage:
            add(self._taken[queue], victim.shape.amounts, sign)

    def clear(self) -> None:
        self._taken.clear()
        self._total.clear()

    def over_guarantee(self, amounts: Amounts, queues: list[Queue] | None = None) -> Queue | None:
        """The first of the asker's guarantors that has no room for this much more."""
        for queue in self._guarantors if queues is None else queues:
            guaranteed = queue.settings.guaranteed
            if any(name in guaranteed and self.used(queue, name) + more > guaranteed[name] for name, more in amounts):
                return queue
        return None

    def entitled(self) -> bool:
        """Whether the ask fits in its guarantee, the victims so far being gone."""
        return bool(self._guarantors) and self.over_guarantee(self._ask.shape.amounts) is None

    def within_entitlement(self) -> bool:
        """The victims together may be no larger than what the asker is owed."""
        return self.over_guarantee(tuple(self._total.items())) is None

    def may_take(self, leaf: Queue, amounts: Amounts) -> bool:
        """Only from a queue that is over its guarantee in a type that the ask wants, and never down below it."""
        wanted = self._ask.resource
        guarded = over = False
        for queue in leaf.lineage:
            guaranteed = queue.settings.guaranteed
            if not guaranteed or queue in self._ignored:
                continue
            guarded = True
            spare = {name: self.used(queue, name) - due for name, due in guaranteed.items()}
            over = over or any(left > 0 for name, left in spare.items() if name in wanted)
            kept = [spare[name] >= amount for name, amount in amounts if name in spare]
            if kept and not any(kept) and queue not in self._own:
                return False
        return over or not guarded

    def over_maximum(self) -> Iterator[tuple[Queue, str]]:
        """Where the ask would still lack headroom."""
        for queue in self._ask.app.queue.lineage:
            for name, amount in self._ask.shape.amounts:
                if name in queue.max and self.used(queue, name) + amount > queue.max[name]:
                    yield queue, name
