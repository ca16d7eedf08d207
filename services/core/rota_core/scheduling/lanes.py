"""Waiting asks, grouped so that one failed attempt stands for all that would fail alike.

A *bucket* is an application's asks that differ only in age. It has a *seat* for each kind of attempt that is open to
it. A *lane* holds the seats, across a queue's applications, that get the same answer. Lanes are what is ranked and
parked, so a backlog costs its number of shapes and not its number of asks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from enum import IntEnum

from rota_core.scheduling.parking import Parking, Sleeper, Wait, for_own_node
from rota_core.scheduling.queue_order import QueueOrder, QueuePriorities
from rota_core.scheduling.ranking import Ranking
from rota_model.policy.order import Key
from rota_model.state import Ask, Queue, Shape


class Attempt(IntEnum):
    OWN_NODE = 0
    ELSEWHERE = 1
    SWAP = 2
    PLACE = 3
    PREEMPT = 4


_PASS_OF = {Attempt.OWN_NODE: 0, Attempt.ELSEWHERE: 0, Attempt.SWAP: 1, Attempt.PLACE: 2, Attempt.PREEMPT: 3}

LaneKey = tuple[Attempt, Queue, Hashable]
Demand = tuple[Attempt, Shape | None]
"""What a lane wants of the open nodes; no shape if it looks elsewhere."""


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
    __slots__ = ("attempt", "awake", "demand", "in_pass", "queue", "seats")

    def __init__(self, attempt: Attempt, queue: Queue, in_pass: Pass, ask: Ask) -> None:
        self.attempt, self.queue, self.in_pass = attempt, queue, in_pass
        self.seats: Ranking[Seat] = Ranking()
        self.awake = False
        on_open_nodes = attempt in (Attempt.PLACE, Attempt.ELSEWHERE) and not ask.required_node
        self.demand: Demand = (attempt, ask.shape if on_open_nodes else None)

    def wake(self) -> None:
        """Or, if it is awake, move it to its new rank."""
        if not self.awake:
            self.awake = True
            if self.demand not in self.in_pass.demands:
                self.in_pass.wake()
            self.in_pass.demands[self.demand] += 1
        self.in_pass.order.put(self.queue, self, self.seats.first().rank)

    def sleep(self) -> None:
        if self.awake:
            self.awake, demands = False, self.in_pass.demands
            demands[self.demand] -= 1
            if not demands[self.demand]:
                del demands[self.demand]
            self.in_pass.order.discard(self.queue, self)


class Pass(Sleeper):
    """The lanes that are awake in one pass. If the cluster has nothing for any, it is parked in their stead."""

    __slots__ = ("_parking", "awake", "demands", "order")

    def __init__(self, order: QueueOrder[Lane], parking: Parking) -> None:
        self.order, self._parking = order, parking
        self.demands: Counter[Demand] = Counter()
        self.awake = True

    def wake(self) -> None:
        self.awake = True
        self._parking.forget(self)

    def park(self, wait: Wait) -> None:
        self.awake = False
        self._parking.park(self, wait)


class Lanes:
    def __init__(self, root: Queue, priorities: QueuePriorities, parking: Parking) -> None:
        self._parking = parking
        self._lanes: dict[LaneKey, Lane] = {}
        self._passes = [Pass(QueueOrder(root, priorities), parking) for _ in set(_PASS_OF.values())]

    def first(self) -> Lane | None:
        """The lane to try next."""
        for each in self._passes:
            if each.demands and each.awake:
                return each.order.first()
        return None

    def queue_changed(self, queue: Queue) -> None:
        for each in self._passes:
            if each.demands:
                each.order.moved.add(queue)

    def cluster_resized(self) -> None:
        """A queue with no guarantee or maximum has its share of the cluster."""
        for each in self._passes:
            each.order.moved.update(each.order.entries)

    def join(self, seat: Seat) -> None:
        """Put a seat into its lane, or move it to its new rank there."""
        if seat.lane is None:
            self._parking.forget(seat)
            seat.lane = self._lanes.get(seat.lane_key)
        if seat.lane is None:
            self._open_lane(seat)
            return
        seat.lane.seats.put(seat, seat.rank)
        if seat.lane.awake:
            seat.lane.wake()

    def _open_lane(self, seat: Seat) -> None:
        (attempt, queue, _), ask = seat.lane_key, seat.bucket.asks.first()
        lane = seat.lane = self._lanes[seat.lane_key] = Lane(attempt, queue, self._passes[_PASS_OF[attempt]], ask)
        lane.seats.put(seat, seat.rank)
        if attempt is Attempt.OWN_NODE and (wait := for_own_node(ask)):
            self._parking.park(lane, wait)
        else:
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
            lane.sleep()
        elif lane.awake:
            lane.wake()

    def park(self, lane: Lane, wait: Wait) -> None:
        """After its first seat has failed."""
        if wait.too_young:
            seat = lane.seats.first()
            self.leave(seat)
            self._parking.park(seat, wait)
        else:
            lane.sleep()
            self._parking.park(lane, wait)
