"""A queue, with the totals of its subtree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rota_model.state.application import Application
from rota_model.state.resources import Resource
from rota_schemas.records import QueueSettings


@dataclass(slots=True)
class Usage:
    """What one user or group holds within a queue's subtree."""

    resource: Resource = field(default_factory=dict)
    applications: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Queue:
    parent: Queue | None
    path: str
    settings: QueueSettings
    idle_since: int
    """When an application last left it or its settings last changed; an empty dynamic queue goes soon after."""
    quota_deadline: int = 0

    max: Resource = field(default_factory=dict)
    """The configured maximum; on root, the capacity of all nodes."""
    lineage: tuple[Queue, ...] = ()
    """This queue, its parent, and so on up to root."""
    all_pending: tuple[Resource, ...] = ()
    """The `pending` of each queue in the lineage; likewise `all_allocated`."""
    all_allocated: tuple[Resource, ...] = ()
    children: dict[str, Queue] = field(default_factory=dict)
    apps: dict[str, Application] = field(default_factory=dict)
    allocated: Resource = field(default_factory=dict)
    """Placeholders and unconfirmed releases included."""
    pending: Resource = field(default_factory=dict)
    preempting: Resource = field(default_factory=dict)
    """Victims that have not gone yet."""
    promised: Resource = field(default_factory=dict)
    preemptors: set[Application] = field(default_factory=set)
    """The applications that have something promised."""
    counted_apps: int = 0
    users: defaultdict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    """Kept only on a queue that has limits, as is `groups`."""
    groups: defaultdict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))

    def subtree(self) -> Iterator[Queue]:
        """Parents before children, siblings by name."""
        yield self
        for path in sorted(self.children):
            yield from self.children[path].subtree()

    def apps_below(self) -> Iterator[Application]:
        for queue in self.subtree():
            yield from queue.apps.values()

    def __repr__(self) -> str:
        return f"Queue({self.path!r})"
