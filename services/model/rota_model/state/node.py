"""A node, and the pods of other schedulers on it."""

from __future__ import annotations

from dataclasses import dataclass, field

from rota_model.state.ask import Ask, Reservation, Shape
from rota_model.state.resources import Resource
from rota_schemas.records import Taint


@dataclass(slots=True, eq=False, repr=False)
class Node:
    id: str
    capacity: Resource
    attributes: dict[str, str]
    taints: list[Taint]
    schedulable: bool

    allocated: Resource = field(default_factory=dict)
    occupied: Resource = field(default_factory=dict)
    """By foreign allocations."""
    free: Resource = field(default_factory=dict)
    """Capacity less allocated, occupied and the room held for swaps from other nodes. It may be negative."""
    allocations: dict[str, Ask] = field(default_factory=dict)
    foreign: dict[str, Foreign] = field(default_factory=dict)
    incoming: dict[str, Ask] = field(default_factory=dict)
    """Real asks that land here once their placeholders have gone."""
    reservations: dict[str, Reservation] = field(default_factory=dict)

    @property
    def open(self) -> bool:
        """Whether any ask may use it."""
        return self.schedulable and not self.reservations

    def pods(self) -> list[Pod]:
        """All that runs here or is about to."""
        return [*self.allocations.values(), *self.incoming.values(), *self.foreign.values()]

    def __repr__(self) -> str:
        return f"Node({self.id!r})"


@dataclass(slots=True, eq=False)
class Foreign:
    node: Node
    shape: Shape
    key: str
    name: str
    tags: dict[str, str]
    priority: int
    added_at: int

    @property
    def resource(self) -> Resource:
        return self.shape.resource


Pod = Ask | Foreign
