"""Which pods are where, for the constraints that look at other pods. Derived from state, and kept only on demand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rota_model.policy.labels import PodSet, pods_of
from rota_model.state import Foreign, Node, Partition, Pod
from rota_schemas.tags import NAMESPACE

Anchor = tuple[str, str] | None
_MAX_SETS = 4096


@dataclass(slots=True, eq=False)
class Members:
    """Some pods, by node. With a `topology_key`, they are those that repel `pods`; without, they are `pods`."""

    pods: PodSet
    topology_key: str | None = None
    by_node: dict[Node, set[str]] = field(default_factory=dict)

    def count(self, key: str, node: Node, sign: int) -> None:
        here = self.by_node.setdefault(node, set())
        (here.add if sign > 0 else here.discard)(key)
        if not here:
            del self.by_node[node]


@dataclass(slots=True)
class _Seen:
    node: Node
    tags: dict[str, str]
    repels: list[tuple[PodSet, str]]


class Census:
    """A cluster that uses no pod affinity or spread pays nothing for it: no pod is recorded until one is needed."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._seen: dict[str, _Seen] | None = None
        self._by_tag: dict[str, defaultdict[str | None, set[str]]] = {}
        self._sets: defaultdict[Anchor, dict[PodSet, Members]] = defaultdict(dict)
        self._repellers: defaultdict[Anchor, dict[tuple[PodSet, str], Members]] = defaultdict(dict)
        self._set_count = 0
        self.changed: set[Members] = set()
        """Sets whose members came or went, or that are no longer kept. The owner clears it."""
        self.tags_repelled: set[str] = set()
        """The tags that any pod's anti-affinity has looked at."""
        pods: list[Pod] = [*partition.asks.values(), *partition.foreign.values()]
        if any(pod.shape.constraints.podAntiAffinity for pod in pods):
            self._start()

    def _start(self) -> dict[str, _Seen]:
        if self._seen is None:
            self._seen = {}
            for key in (*self._partition.asks, *self._partition.foreign):
                self.refresh(key)
        return self._seen

    def refresh(self, key: str) -> None:
        """Take note that this pod came, went, moved or was relabelled."""
        pod = self._partition.asks.get(key) or self._partition.foreign.get(key)
        if self._seen is None:
            if pod is not None and pod.shape.constraints.podAntiAffinity:
                self._start()
            return
        if before := self._seen.pop(key, None):
            self._count(key, before, -1)
        if pod is not None and (node := pod.node if isinstance(pod, Foreign) else pod.node or pod.target):
            namespace = pod.tags.get(NAMESPACE, "")
            repels = [(pods_of([t], namespace), t.topologyKey) for t in pod.shape.constraints.podAntiAffinity]
            self._seen[key] = _Seen(node, pod.tags, repels)
            self._count(key, self._seen[key], 1)

    def _count(self, key: str, seen: _Seen, sign: int) -> None:
        for tag, keys_by_value in self._by_tag.items():
            value = seen.tags.get(tag)
            (keys_by_value[value].add if sign > 0 else keys_by_value[value].discard)(key)
            if not keys_by_value[value]:
                del keys_by_value[value]
        for anchor in (None, *seen.tags.items()):
            for members in self._sets.get(anchor, {}).values():
                if members.pods.holds(seen.tags):
                    members.count(key, seen.node, sign)
                    self.changed.add(members)
        for pods, topology_key in seen.repels:
            table = self._repellers[pods.anchor()]
            members = table.setdefault((pods, topology_key), Members(pods, topology_key))
            members.count(key, seen.node, sign)
            self.changed.add(members)
            self.tags_repelled |= pods.tags_read()
            if not members.by_node:
                del table[pods, topology_key]
                if not table:
                    del self._repellers[pods.anchor()]

    def members(self, pods: PodSet) -> Members:
        anchor = pods.anchor()
        if found := self._sets.get(anchor, {}).get(pods):
            return found
        if self._set_count >= _MAX_SETS:  # most are of applications long gone
            self.changed.update(members for table in self._sets.values() for members in table.values())
            self._sets.clear()
            self._set_count = 0
        seen = self._start()
        members = self._sets[anchor][pods] = Members(pods)
        self._set_count += 1
        for key in seen if anchor is None else self._with_tag(*anchor):
            if pods.holds(seen[key].tags):
                members.count(key, seen[key].node, 1)
        return members

    def _with_tag(self, tag: str, value: str) -> set[str]:
        if tag not in self._by_tag:
            self._by_tag[tag] = defaultdict(set)
            for key, seen in self._start().items():
                self._by_tag[tag][seen.tags.get(tag)].add(key)
        return self._by_tag[tag].get(value, set())

    @property
    def any_repeller(self) -> bool:
        return bool(self._repellers)

    def repelling(self, tags: dict[str, str]) -> Iterator[Members]:
        """The pods whose anti-affinity matches a pod with these tags."""
        for anchor in (None, *tags.items()):
            for members in self._repellers.get(anchor, {}).values():
                if members.pods.holds(tags):
                    yield members
