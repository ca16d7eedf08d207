"""The benchmarks' shim. It keeps its own account of the nodes, and fails the run at the first wrong allocation."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from rota_model.state.resources import Resource, add, fits
from rota_schemas import responses as r
from rota_schemas.errors import RotaError
from rota_schemas.records import (
    AddApplicationRequest,
    Allocation,
    AllocationRelease,
    AllocationReleasesRequest,
    NodeInfo,
)
from rota_schemas.requests import AllocationRequest, ApplicationRequest, NodeRequest
from rota_shims.client import ShimClient
from rota_simulator.virtual import CONFIRMED_TYPES

T = TypeVar("T")

ENTRIES_IN_A_REQUEST = 500
PATIENCE = 60.0
"""Seconds without any response after which a run has failed."""


class WrongResult(RotaError):
    """No figure is worth printing."""


def batches(items: Sequence[T]) -> Iterable[list[T]]:
    return (list(items[at : at + ENTRIES_IN_A_REQUEST]) for at in range(0, len(items), ENTRIES_IN_A_REQUEST))


class BenchShim:
    def __init__(self, client: ShimClient) -> None:
        self.client = client
        self.nodes: dict[str, NodeInfo] = {}
        self.waiting: dict[str, Allocation] = {}
        self.running: dict[str, tuple[Allocation, str]] = {}
        """Each with its node."""
        self.placed = self.victims = self.last_placement = 0
        self.latencies: list[float] = []
        self.not_before = 0.0
        """Latency runs from the ask, or from this if it is later."""
        self.on_placed: Callable[[Allocation], list[Allocation]] | None = None
        """Returns what to ask for next."""
        self._free: dict[str, Resource] = {}
        self._asked_at: dict[str, float] = {}
        self._news = asyncio.Event()

    async def set_up(self, config: str, nodes: Sequence[NodeInfo], apps: Sequence[AddApplicationRequest]) -> None:
        await self.client.register(config)
        self.nodes = {node.nodeID: node for node in nodes}
        self._free = {node.nodeID: dict(node.schedulableResource or {}) for node in nodes}
        for some_nodes in batches(nodes):
            await self.client.send(NodeRequest(nodes=some_nodes))
        for some_apps in batches(apps):
            await self.client.send(ApplicationRequest(new=some_apps))
        await self.served()

    async def served(self) -> None:
        """Returns once the core has admitted all that was sent."""
        await self.client.call(AllocationRequest())

    async def ask(self, asks: Sequence[Allocation]) -> None:
        now = time.perf_counter()
        for batch in batches(asks):
            for ask in batch:
                self.waiting[ask.allocationKey], self._asked_at[ask.allocationKey] = ask, now
            await self.client.send(AllocationRequest(allocations=batch))
            await asyncio.sleep(0)  # so that publishing starts with the first batch, and not after the last

    async def release(self, keys: Sequence[str]) -> None:
        await self._send_back(
            [
                AllocationRelease(
                    allocationKey=key, applicationID=self.running[key][0].applicationID, terminationType="STOPPED_BY_RM"
                )
                for key in keys
            ]
        )

    async def _send_back(self, releases: list[AllocationRelease]) -> None:
        for release in releases:
            ask, node = self.running.pop(release.allocationKey)
            add(self._free[node], ask.resourcePerAlloc.items())
        for batch in batches(releases):
            await self.client.send(AllocationRequest(releases=AllocationReleasesRequest(allocationsToRelease=batch)))

    async def heard_within(self, seconds: float) -> bool:
        """Whether an allocation or a release came."""
        self._news.clear()
        try:
            await asyncio.wait_for(self._news.wait(), seconds)
        except TimeoutError:
            return False
        return True

    async def until_waiting(self, count: int = 0) -> None:
        while len(self.waiting) > count:
            if not await self.heard_within(PATIENCE):
                raise WrongResult(f"{len(self.waiting) - count:,} asks were never placed: {next(iter(self.waiting))}")

    async def listen(self) -> None:
        async for response in self.client.responses():
            if isinstance(response, r.AllocationResponse):
                await self._hear(response)
            elif isinstance(response, r.RequestRejected) or getattr(response, "rejected", None):
                raise WrongResult(f"the core rejected part of the workload: {str(response)[:300]}")

    async def _hear(self, response: r.AllocationResponse) -> None:
        if response.rejectedAllocations:
            raise WrongResult(f"the core rejected an ask: {response.rejectedAllocations[0].reason}")
        now, further = time.perf_counter(), []
        for placed in response.new:
            key, free = placed.allocationKey, self._free[placed.nodeID]
            ask = self.waiting.pop(key, None)
            if ask is None or not fits(tuple(ask.resourcePerAlloc.items()), free):
                raise WrongResult(f"{key} was placed twice, or overfills {placed.nodeID}")
            add(free, ask.resourcePerAlloc.items(), -1)
            self.running[key], self.last_placement = (ask, placed.nodeID), placed.placement
            self.latencies.append(now - max(self._asked_at.pop(key), self.not_before))
            if self.on_placed:
                further += self.on_placed(ask)
        self.placed += len(response.new)
        owed = [each for each in response.released if each.terminationType in CONFIRMED_TYPES]
        owed = [each for each in owed if each.allocationKey in self.running]
        self.victims += sum(each.terminationType == "PREEMPTED_BY_SCHEDULER" for each in owed)
        await self._send_back(owed)
        await self.ask(further)
        if response.new or owed:
            self._news.set()
