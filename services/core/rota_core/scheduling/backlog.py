"""Files each waiting ask in its bucket, and each bucket in its lanes."""

from collections.abc import Hashable, Iterator

from rota_core.scheduling.lanes import Attempt, Bucket, LaneKey, Lanes, Seat
from rota_core.scheduling.parking import Parking
from rota_core.scheduling.queue_order import Highest, QueuePriorities
from rota_core.scheduling.running_census import RunningCensus
from rota_model.policy.neighbours import looks_at_pods, self_matches
from rota_model.policy.order import Key, application_key
from rota_model.policy.waiting import awaits_placeholder, never_preempts
from rota_model.state import Application, Ask, Partition, State
from rota_model.state.ask import NO_CONSTRAINTS


class _Filed:
    """An application that has waiting asks."""

    __slots__ = ("buckets", "highest", "priority", "rank", "standing", "touched")

    def __init__(self) -> None:
        self.buckets: dict[Hashable, Bucket] = {}
        self.touched: set[Bucket] = set()
        self.highest = Highest()
        self.priority: int | None = None
        """As its queue was last told."""
        self.rank: Key = ()
        self.standing: Hashable = None
        """All of the application that its buckets' lanes depend on."""

    def has_one_seat(self) -> bool:
        """And that in its lane."""
        if len(self.buckets) != 1:
            return False
        (bucket,) = self.buckets.values()
        return len(bucket.seats) == 1 and bucket.seats[0].lane is not None


class Backlog:
    def __init__(self, state: State, partition: Partition, census: RunningCensus, parking: Parking) -> None:
        self._state, self._partition, self._census = state, partition, census
        self._priorities = QueuePriorities()
        self.lanes = Lanes(partition.root, self._priorities, parking)
        self._apps: dict[Application, _Filed] = {}
        self.filed: dict[str, tuple[Ask, Bucket]] = {}
        self.unreported: set[Bucket] = set()
        """Those that may hold an ask of which the shim has not yet been told. The reader takes them out."""
        self._repelled: list[str] = []

    def buckets(self) -> Iterator[Bucket]:
        for filed in self._apps.values():
            yield from filed.buckets.values()

    def update(self, keys: set[str], apps: set[Application]) -> None:
        """Take in changes to these asks and applications. The asks' applications must be among them."""
        if len(self._repelled) != len(self._census.tags_repelled):
            self._repelled = sorted(self._census.tags_repelled)
            keys, apps = keys.union(self.filed), apps.union(self._apps)
        asks = self._partition.asks
        for key in keys:
            if key in self.filed:
                self._remove(*self.filed.pop(key))
            ask = asks.get(key)
            if ask is not None and ask.node is None:
                self._add(ask)
        for app in apps:
            if filed := self._apps.get(app):
                self._seat_application(app, filed)
            self.lanes.queue_changed(app.queue)

    def _add(self, ask: Ask) -> None:
        filed = self._apps.get(ask.app) or self._apps.setdefault(ask.app, _Filed())
        labels = self._labels(ask) if self._repelled or ask.shape.constraints is not NO_CONSTRAINTS else None
        key: Hashable
        if ask.reservation or ask.replacing or ask.avoided or ask.ask_predicates or ask.victims_left:
            key = ask.key
        else:
            group, flags = ask.task_group, (ask.placeholder, ask.allow_preempt_other, not ask.hold)
            key = (ask.shape, ask.priority, labels, ask.required_node, group, flags)
        bucket = filed.buckets.get(key)
        if bucket is None:
            bucket = filed.buckets[key] = Bucket(key, ask.priority, labels)
            filed.highest.replace(None, ask.priority)
        bucket.asks.put(ask, (ask.created_at, ask.seq))
        filed.touched.add(bucket)
        self.unreported.add(bucket)
        self.filed[ask.key] = ask, bucket

    def _labels(self, ask: Ask) -> Hashable:
        """The part of its tags that constraints read, whether its own or other pods'."""
        own = self_matches(ask) if looks_at_pods(ask.shape.constraints) else ()
        return own, tuple(map(ask.tags.get, self._repelled))

    def _remove(self, ask: Ask, bucket: Bucket) -> None:
        filed = self._apps[ask.app]
        bucket.asks.discard(ask)
        if bucket.asks.members:
            filed.touched.add(bucket)
            return
        del filed.buckets[bucket.key]
        filed.highest.replace(bucket.priority, None)
        filed.touched.discard(bucket)
        self.unreported.discard(bucket)
        while bucket.seats:
            self.lanes.leave(bucket.seats.pop())

    def _seat_application(self, app: Application, filed: _Filed) -> None:
        priority = filed.highest.value
        if priority != filed.priority:
            self._priorities.application_changed(app.queue, filed.priority, priority)
            filed.priority = priority
        if priority is None:
            del self._apps[app]
            return
        rank = application_key(app, priority)
        standing = (app.state, app.starting, app.active, app.set_aside, *app.placeholders)
        moved = standing != filed.standing
        if not moved and rank == filed.rank and filed.has_one_seat():
            return  # its asks' ages only order it among its application's seats; it stays touched until there are more
        for bucket in filed.buckets.values() if moved or rank != filed.rank else filed.touched:
            ask = bucket.asks.first()
            if moved or not bucket.seats:
                self._choose_seats(bucket, ask)
            for seat in bucket.seats:
                seat.rank = rank + (seat.lane_key[0], -ask.priority, ask.created_at, ask.seq)  # noqa: RUF005
                self.lanes.join(seat)
        filed.rank, filed.standing = rank, standing
        filed.touched.clear()

    def _choose_seats(self, bucket: Bucket, ask: Ask) -> None:
        while bucket.seats:
            self.lanes.leave(bucket.seats.pop())
        bucket.seats = [Seat(self.lanes, bucket, key) for key in self._lane_keys(bucket, ask)]

    def _lane_keys(self, bucket: Bucket, ask: Ask) -> Iterator[LaneKey]:
        app, queue = ask.app, ask.app.queue
        if ask.hold or ask.replacing or ask.question or app.set_aside is not None:
            return
        if ask.reservation is None and awaits_placeholder(ask):
            yield Attempt.SWAP, queue, (app, bucket.key)
            return
        alike: Hashable = ask.key
        if not (ask.avoided or ask.ask_predicates):
            holder = (app.user, app.group) if any(above.settings.limits for above in queue.lineage) else None
            gates = (app.starting, app.active) if app.state == "Accepted" else None
            alike = (ask.shape, bucket.labels, ask.required_node, ask.promised, holder, gates)
        if ask.reservation is None:
            yield Attempt.PLACE, queue, alike
        else:
            yield Attempt.OWN_NODE, queue, ask.key
            if not ask.required_node:
                yield Attempt.ELSEWHERE, queue, alike
        if not ask.victims_left and not never_preempts(self._state, self._partition, ask):
            yield Attempt.PREEMPT, queue, (ask.key if ask.reservation else alike, ask.priority)
