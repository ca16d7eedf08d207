"""A live application."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rota_model.state.resources import Resource
from rota_schemas.records import ApplicationState

if TYPE_CHECKING:
    from rota_model.state.ask import Ask
    from rota_model.state.queue import Queue


@dataclass(slots=True, eq=False, repr=False)
class Application:
    queue: Queue
    id: str
    seq: int
    user: str
    groups: list[str]
    group: str
    """The one group whose limits it is charged to; empty if none."""
    tags: dict[str, str]
    placeholder_ask: Resource
    hard: bool
    placeholder_timeout: int
    submitted_at: int
    """The earlier of its arrival and any ask's creation."""
    state_since: int

    state: ApplicationState = "New"
    completes_at: int = 0
    gang_deadline: int = 0
    starting: bool = False
    """It got a placeholder or a reservation while Accepted, and so already has its place under maxapplications."""
    active: bool = False
    """It counts against its user's and group's maxapplications: from its first allocation until Completing."""
    set_aside: str | None = None

    waiting: dict[str, Ask] = field(default_factory=dict)
    allocations: dict[str, Ask] = field(default_factory=dict)
    """Placed asks, placeholders included."""
    placeholders: dict[str, dict[str, Ask]] = field(default_factory=dict)
    """By task group, both waiting and placed. A group with none is left out."""
    pending: Resource = field(default_factory=dict)
    allocated: Resource = field(default_factory=dict)
    """Placeholders excluded."""
    placeholder_allocated: Resource = field(default_factory=dict)
    promised: Resource = field(default_factory=dict)
    """Its asks that victims were named for, and that still wait on their reservations."""

    @property
    def counted(self) -> bool:
        """Whether it counts against its queues' maxapplications."""
        return self.starting or self.state == "Running"

    def __repr__(self) -> str:
        return f"Application({self.id!r})"
