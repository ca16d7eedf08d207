"""What a workload is given to play on, and the stopwatch for its timed part."""

import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from rota_events.log import Journal, Topic
from rota_simulator.bench.services import ProjectorApi, Service
from rota_simulator.bench.shim import BenchShim

Figures = dict[str, float | int | str]


@dataclass
class Stage:
    shim: BenchShim
    core: Service
    projector: ProjectorApi | None
    scale: float
    node_policy: str
    figures: Figures = field(default_factory=dict)
    timed_offsets: range = range(0)
    """Of the events of the timed part."""

    @property
    def journal(self) -> Journal:
        return self.shim.client.journal

    def scaled(self, number: int, least: int = 1) -> int:
        return max(least, round(number * self.scale))

    async def end_of_events(self) -> int:
        return (await self.journal.log.bounds(Topic.EVENTS)).end

    @asynccontextmanager
    async def timed(self) -> AsyncIterator[None]:
        """From before the first ask is published until the body has seen the last allocation."""
        shim = self.shim
        if self.projector:
            await self.projector.seconds_to_reach(shim.last_placement)
        offset, cpu, placed = await self.end_of_events(), self.core.cpu_seconds(), shim.placed
        shim.latencies.clear()
        began = time.perf_counter()
        yield
        seconds, cpu, placed = time.perf_counter() - began, self.core.cpu_seconds() - cpu, shim.placed - placed
        self.figures |= {
            "nodes": len(shim.nodes),
            "allocations": placed,
            "seconds": seconds,
            "allocationsPerSecond": placed / seconds,
            **percentiles("latency", shim.latencies),
            "coreCpuSeconds": cpu,
            "coreCpuMicrosecondsPerAllocation": cpu / placed * 1e6,
        }
        if self.projector:
            self.figures["projectorCatchUpSeconds"] = await self.projector.seconds_to_reach(shim.last_placement)
        self.timed_offsets = range(offset, await self.end_of_events())


def percentiles(name: str, seconds: Sequence[float]) -> Figures:
    cuts = statistics.quantiles([*seconds, seconds[-1]], n=100, method="inclusive")
    return {f"{name}P50Ms": cuts[49] * 1000, f"{name}P99Ms": cuts[98] * 1000}
