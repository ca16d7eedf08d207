"""Waiting asks, grouped so that one failed attempt stands for all that would fail alike.

A *bucket* is an application's asks that differ only in age. It has a *seat* for each kind of attempt that is open to
it. A *lane* holds the seats, across a queue's applications, that get the same answer. Lanes are what is ranked and
parked, so a backlog costs its number of shapes and not its number of asks.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import IntEnum

from rota_core.scheduling.parking import Parking, Sleeper, Wait
from rota_core.scheduling.queue_order import QueueOrder, QueuePriorities
from rota_core.scheduling.ranking import Ranking
from rota_model.policy.order import Key
from rota_model.state import Ask, Queue


class Attempt(IntEnum):
    OWN_NODE = 0
    ELSEWHERE = 1
    SWAP = 2
    PLACE = 3
    PREEMPT = 4


_PASS_OF = {Attempt.OWN_NODE: 0, Attempt.ELSEWHERE: 0, Attempt.SWAP: 1, Attempt.PLACE: 2, Attempt.PREEMPT: 3}

LaneKey = tuple[Attempt, Queue, Hashable]


class Bucket:
    __slots__ = ("asks", "key", "labels", "priority", "seats")

    def __init__(self, key: Hashable, priority: int, labels: Hashable) -> None:
        self.key, self.priority, self.labels = key, priority, labels
        self.asks: Ranking[Ask] = Ranking()
        self.seats: list[Seat] = []


class Seat(Sleeper):
    """In its lane, unless it is parked alone for being too young."""

    __slots__ = ("bucket", "lane", "lane_key", "lanes", "rank")

    def __init__(self, lanes: Lanes, bucket: Bucket, lane_key: LaneKey) -> None:
        self.lanes, self.bucket, self.lane_key = lanes, bucket, lane_key
        self.lane: Lane | None = None
        self.rank: Key = ()

    def wake(self) -> None:
        self.lanes.join(self)


class Lane(Sleeper):
    __slots__ = ("attempt", "awake", "order", "queue", "seats")

    def __init__(self, attempt: Attempt, queue: Queue, order: QueueOrder[Lane]) -> None:
        self.attempt, self.queue, self.order = attempt, queue, order
        self.seats: Ranking[Seat] = Ranking()
        self.awake = True

    def wake(self) -> None:
        self.awake = True
        self.order.put(self.queue, self, self.seats.first().rank)


class Lanes:
    def __init__(self, root: Queue, priorities: QueuePriorities, parking: Parking) -> None:
        self._parking = parking
        self._lanes: dict[LaneKey, Lane] = {}
        self._passes: list[QueueOrder[Lane]] = [QueueOrder(root, priorities) for _ in set(_PASS_OF.values())]

    def first(self) -> Lane | None:
        """The lane to try next."""
        for order in self._passes:
            if order.entries:
                return order.first()
        return None

    def queue_changed(self, queue: Queue) -> None:
        for order in self._passes:
            if order.entries:
                order.moved.add(queue)

    def cluster_resized(self) -> None:
        """A queue with no guarantee or maximum has its share of the cluster."""
        for order in self._passes:
            order.moved.update(order.entries)

    def join(self, seat: Seat) -> None:
        """Put a seat into its lane, or move it to its new rank there."""
        lane = seat.lane
        if lane is None:
            self._parking.forget(seat)
            lane = seat.lane = self._lanes.get(seat.lane_key)
            if lane is None:
                attempt, queue, _ = seat.lane_key
                lane = seat.lane = self._lanes[seat.lane_key] = Lane(attempt, queue, self._passes[_PASS_OF[attempt]])
        lane.seats.put(seat, seat.rank)
        if lane.awake:
            lane.wake()

    def leave(self, seat: Seat) -> None:
        lane, seat.lane = seat.lane, None
        if lane is None:
            self._parking.forget(seat)
            return
        lane.seats.discard(seat)
        if not lane.seats.members:
            del self._lanes[seat.lane_key]
            self._parking.forget(lane)
            lane.order.discard(lane.queue, lane)
        elif lane.awake:
            lane.wake()

    def park(self, lane: Lane, wait: Wait) -> None:
        """After its first seat has failed."""
        if wait.too_young:
            seat = lane.seats.first()
            self.leave(seat)
            self._parking.park(seat, wait)
        else:
            lane.awake = False
            lane.order.discard(lane.queue, lane)
            self._parking.park(lane, wait)
