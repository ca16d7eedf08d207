"""Choosing events: by type, application, ask, node, queue and time. One set of terms serves the index and the test."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from rota_schemas import tags
from rota_schemas.errors import RotaError
from rota_schemas.events import Event

EVENT_TYPES: dict[str, type[Event]] = {cls.__name__: cls for cls in get_args(Event)}
BOOKKEEPING = ("TurnClosed", "SourceAdvanced", "GroupsLookedUp", "ScaleUpReported", "WaitReported")
"""Events that keep the log in order, and tell a person little."""

Entry = tuple[str, dict[str, Any], str]
"""An event's type, its fields, and the queue that it concerns."""

_NAMING_FIELDS = {
    "applicationID": "application:",
    "forApplication": "application:",
    "allocationKey": "ask:",
    "forKey": "ask:",
    "replaces": "ask:",
    "by": "ask:",
    "nodeID": "node:",
    "targetNode": "node:",
}
_NAMING = {
    name: [(field, prefix) for field, prefix in _NAMING_FIELDS.items() if field in cls.__dataclass_fields__]
    for name, cls in EVENT_TYPES.items()
}
_REJECTED = {"NODE": "node:", "ASK": "ask:", "RELEASE": "ask:"}


class UnknownEventType(RotaError):
    """No event has this name."""


def event_types(written: Iterable[str]) -> frozenset[str]:
    """From names in any case, each alone or several with commas."""
    known = {name.lower(): name for name in EVENT_TYPES}
    names = [name.strip() for each in written for name in each.split(",") if name.strip()]
    for name in names:
        if name.lower() not in known:
            close = get_close_matches(name[:64].lower(), known, n=3) or known
            raise UnknownEventType(
                f"{name[:64]!r} is not an event type; use {' or '.join(map(known.__getitem__, close))}"
            )
    return frozenset(known[name.lower()] for name in names)


def pod_name(ask_tags: Mapping[str, str]) -> str:
    """`namespace/pod`, or as much of it as the tags give."""
    name, namespace = (
        ask_tags.get(tags.POD_NAME) or ask_tags.get(tags.FOREIGN_POD_NAME, ""),
        ask_tags.get(tags.NAMESPACE),
    )
    return f"{namespace}/{name}" if name and namespace else name


def terms_of(entries: Iterable[Entry]) -> set[str]:
    """Everything that these events can be found by."""
    terms: set[str] = set()
    kinds, queues = set(), set()
    for kind, fields, queue in entries:
        kinds.add(kind)
        queues.add(queue)
        for field, prefix in _NAMING[kind]:
            if name := fields[field]:
                terms.add(prefix + name)
        if kind == "AskAdded" or kind == "ForeignAllocationAdded":
            if fields["tags"] and (name := pod_name(fields["tags"])):
                terms.update(("pod:" + name, "pod:" + name.rpartition("/")[2]))
        elif "allocationKeys" in fields:
            terms.update("ask:" + key for key in fields["allocationKeys"])
        elif kind == "Rejected" and fields["kind"] in _REJECTED:
            terms.add(_REJECTED[fields["kind"]] + fields["id"])
    terms.update("type:" + kind for kind in kinds)
    for queue in queues:
        while queue:
            terms.add("queue:" + queue)
            queue = queue.rpartition(".")[0]
    return terms


@dataclass(frozen=True)
class Selection:
    """An event must meet every condition that is given. A queue includes those below it."""

    types: frozenset[str] = frozenset()
    partition: str | None = None
    application: str | None = None
    ask: str | None = None
    pod: str | None = None
    node: str | None = None
    queue: str | None = None
    since: int | None = None
    until: int | None = None

    def terms(self) -> list[str]:
        """The most telling first."""
        named = {"ask": self.ask, "pod": self.pod, "application": self.application, "node": self.node}
        terms = [f"{kind}:{name}" for kind, name in named.items() if name is not None]
        return terms if self.queue is None else [*terms, f"queue:{self.queue.lower()}"]

    def among(self, entries: Iterable[Entry]) -> list[Entry]:
        wanted = set(self.terms())
        return [
            entry
            for entry in entries
            if (not self.types or entry[0] in self.types)
            and (self.since is None or entry[1]["time"] >= self.since)
            and (self.until is None or entry[1]["time"] <= self.until)
            and (self.partition is None or entry[1].get("partition") == self.partition)
            and (not wanted or wanted <= terms_of((entry,)))
        ]


class Entries:
    """Makes entries of events given in order. Most events name only their application, so it remembers the queues."""

    def __init__(self, queues: dict[tuple[str, str], str] | None = None) -> None:
        self._queues = queues or {}

    def of(self, event: Event) -> Entry:
        kind, fields = type(event).__name__, event.__dict__
        if "applicationID" not in fields:
            return kind, fields, fields.get("queue", "")
        key = (fields["partition"], fields["applicationID"])
        if kind == "ApplicationAdded":
            self._queues[key] = fields["queue"]
        elif kind == "ApplicationRejected":
            return kind, fields, fields["requestedQueue"].lower()
        return kind, fields, self._queues.pop(key, "") if kind == "ApplicationRemoved" else self._queues.get(key, "")


def event_of(entry: Entry) -> Event:
    """For an entry read from the store. It takes over the entry's fields."""
    return EVENT_TYPES[entry[0]].from_avro(entry[1])
