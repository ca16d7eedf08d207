"""An ask: waiting at first, an allocation once it has a node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rota_model.state.resources import Amounts, Resource
from rota_schemas.events import PredicateAsked, PredicateFailed, ReleaseRequested
from rota_schemas.records import Constraints, WaitKind

if TYPE_CHECKING:
    from rota_model.state.application import Application
    from rota_model.state.node import Node

NO_CONSTRAINTS = Constraints()


class Shape:
    """A size with its constraints. Equal shapes are one object, so they can share what is known of the nodes."""

    __slots__ = ("__weakref__", "amounts", "characters", "constraints", "resource", "signed")

    def __init__(self, amounts: Amounts, constraints: Constraints) -> None:
        self.amounts = amounts
        self.signed = {1: amounts, -1: tuple((name, -amount) for name, amount in amounts)}
        self.resource: Resource = dict(amounts)
        self.constraints = constraints
        self.characters = sum(len(name) + 3 for name, _ in amounts)
        """About what its resource adds to a message."""


@dataclass(slots=True, eq=False)
class Reservation:
    ask: Ask
    node: Node
    reserved_at: int
    stale_at: int


@dataclass(slots=True)
class Answers:
    """What the shim has said of an ask's predicates. All of it is forgotten at `expires_at`."""

    expires_at: int
    rounds: int = 1
    """How many times it has been forgotten and asked again, plus one. Each round is kept for longer."""
    failure: str = ""
    feasible: list[str] = field(default_factory=list)
    allocate: list[str] = field(default_factory=list)
    reserve: list[str] = field(default_factory=list)
    refused: dict[str, list[str]] = field(default_factory=dict)
    victims: dict[str, list[str]] = field(default_factory=dict)
    refused_preempting: dict[str, list[str]] = field(default_factory=dict)


@dataclass(slots=True, eq=False, repr=False)
class Ask:
    app: Application
    shape: Shape
    key: str
    seq: int
    created_at: int
    priority: int
    tags: dict[str, str]
    task_group: str
    placeholder: bool
    originator: bool
    allow_preempt_self: bool
    allow_preempt_other: bool
    required_node: str
    ask_predicates: bool
    hold: str

    placement: int = 0
    """The seq of its AllocationAdded; 0 while it waits."""
    placed_at: int = 0
    triggered_preemption: bool = False
    victims_left: int = 0
    """Victims that were named for it and have not gone yet."""
    bind_failures: int = 0
    avoided: dict[str, int] | None = None
    """Nodes where a bind failed, each with the time until which it is avoided."""
    release_repeats: int = 0
    resend_at: int = 0
    reported: WaitKind | None = None
    scale_up_reported: bool = False

    node: Node | None = None
    reservation: Reservation | None = None
    release: ReleaseRequested | None = None
    replacing: Ask | None = None
    """The placeholder whose release it waits for."""
    target: Node | None = None
    """The node that it takes once that placeholder has gone."""
    question: PredicateAsked | None = None
    answers: Answers | None = None
    predicate_failure: PredicateFailed | None = None

    @property
    def resource(self) -> Resource:
        return self.shape.resource

    @property
    def being_preempted(self) -> bool:
        return self.release is not None and self.release.terminationType == "PREEMPTED_BY_SCHEDULER"

    @property
    def promised(self) -> bool:
        """Whether room is being made for it, so that it already counts against its queue's guarantee."""
        return self.triggered_preemption and self.reservation is not None

    def __repr__(self) -> str:
        return f"Ask({self.key!r})"
