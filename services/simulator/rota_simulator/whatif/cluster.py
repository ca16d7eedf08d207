"""The requests that would change a cluster as its log says it changed: configurations, nodes and foreign pods."""

from dataclasses import replace

from rota_model.state import State
from rota_schemas import events as e
from rota_schemas import requests as r
from rota_schemas.records import ActionFromRM, Allocation, AllocationRelease, AllocationReleasesRequest, NodeInfo
from rota_schemas.tags import NODE_PARTITION
from rota_simulator.virtual import RM_ID


class ClusterChanges:
    def __init__(self) -> None:
        self._rm_id = RM_ID
        self._changes: list[tuple[int, r.Request] | None] = []
        self._foreign: dict[tuple[str, str], Allocation] = {}
        self._dropped: dict[tuple[str, str, str], int] = {}
        """Removals by a shim's restart, which are struck out if it reports the thing again."""

    def begin(self, time: int, state: State) -> None:
        """What was read so far is in `state`."""
        self._changes, self._dropped = [], {}
        self._rm_id = state.rm.rmID if state.rm else RM_ID
        self._register(time, bool(state.rm and state.rm.noEvictions))

    def changes(self) -> list[tuple[int, r.Request]]:
        return [change for change in self._changes if change is not None]

    def read(self, event: e.Event) -> None:
        match event:
            case e.ResourceManagerRegistered():
                self._register(event.time, event.noEvictions)
            case e.ConfigurationApplied():
                self._changes.append((event.time, r.UpdateConfigurationRequest(config=event.config)))
            case e.NodeAdded() | e.NodeUpdated():
                self._set_node(event)
            case e.NodeRemoved():
                node = NodeInfo(nodeID=event.nodeID, action="DECOMISSION", attributes={NODE_PARTITION: event.partition})
                self._remove(event, ("node", event.partition, event.nodeID), r.NodeRequest(nodes=[node]))
            case e.ForeignAllocationAdded():
                self._comes_back(("pod", event.partition, event.allocationKey))
                self._set_pod(
                    event,
                    Allocation(
                        allocationKey=event.allocationKey,
                        partitionName=event.partition,
                        nodeID=event.nodeID,
                        allocationTags=event.tags,
                        priority=event.priority,
                        constraints=event.constraints,
                    ),
                )
            case e.ForeignAllocationUpdated():
                self._set_pod(event, self._foreign[event.partition, event.allocationKey])
            case e.ForeignAllocationRemoved():
                del self._foreign[event.partition, event.allocationKey]
                release = AllocationRelease(allocationKey=event.allocationKey, partitionName=event.partition)
                request = r.AllocationRequest(releases=AllocationReleasesRequest(allocationsToRelease=[release]))
                self._remove(event, ("pod", event.partition, event.allocationKey), request)

    def _send(self, time: int, request: r.Request) -> None:
        request.rmID = self._rm_id
        self._changes.append((time, request))

    def _register(self, time: int, no_evictions: bool) -> None:
        self._send(time, r.RegisterResourceManagerRequest(resume=True, noEvictions=no_evictions))

    def _set_node(self, event: e.NodeAdded | e.NodeUpdated) -> None:
        actions: list[ActionFromRM] = ["UPDATE", "DRAIN_TO_SCHEDULABLE" if event.schedulable else "DRAIN_NODE"]
        if isinstance(event, e.NodeAdded) and not self._comes_back(("node", event.partition, event.nodeID)):
            actions = ["CREATE" if event.schedulable else "CREATE_DRAIN"]
        node = NodeInfo(
            nodeID=event.nodeID, attributes=event.attributes, schedulableResource=event.capacity, taints=event.taints
        )
        self._send(event.time, r.NodeRequest(nodes=[replace(node, action=action) for action in actions]))

    def _set_pod(self, event: e.ForeignAllocationAdded | e.ForeignAllocationUpdated, pod: Allocation) -> None:
        pod = self._foreign[event.partition, event.allocationKey] = replace(pod, resourcePerAlloc=event.resource)
        self._send(event.time, r.AllocationRequest(allocations=[pod]))

    def _remove(
        self, event: e.NodeRemoved | e.ForeignAllocationRemoved, name: tuple[str, str, str], request: r.Request
    ) -> None:
        if event.cause == "REREGISTERED":
            self._dropped[name] = len(self._changes)
        self._send(event.time, request)

    def _comes_back(self, name: tuple[str, str, str]) -> bool:
        if (index := self._dropped.pop(name, None)) is not None:
            self._changes[index] = None
        return index is not None
