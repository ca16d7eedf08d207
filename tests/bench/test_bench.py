"""Each workload runs to its end and passes its own checks. How fast is not a test's business."""

import asyncio
import json
import subprocess
import sys

import pytest

from rota_schemas.records import Allocation
from rota_schemas.responses import AllocationResponse
from rota_simulator.bench import cluster
from rota_simulator.bench.shim import BenchShim, WrongResult

long = pytest.mark.long


def bench(*arguments):
    command = [sys.executable, "-m", "rota", "bench", *arguments, "--scale", "0.01", "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize(
    ("workload", "allocations"),
    [
        ("constrained", 50),
        ("gangs", 500),
        ("preemption", 100),
        pytest.param("uniform", 500, marks=long),
        pytest.param("steady", 200, marks=long),
        pytest.param("stuck", 500, marks=long),
        pytest.param("churn", 10_000, marks=long),
    ],
)
def test_a_workload_places_all_that_it_should(workload, allocations):
    assert bench(workload, "--no-projector")["allocations"] == allocations


@long
def test_the_reserved_backlog_has_its_nodes_reserved():
    assert bench("backlog-reserved")["reservedNodes"] > 0


def test_tenants_runs_through_kafka_with_the_projector(kafka):
    figures = bench("tenants", "--kafka", kafka)
    assert figures["allocations"] == 500
    assert {"latencyP99Ms", "coreCpuSeconds", "corePeakMiB", "logBytesPerAllocation"} <= figures.keys()


class Liar:
    """A client that announces what it is told to, in place of a core."""

    def __init__(self, keys):
        self._keys = keys

    async def send(self, *_):
        pass

    register = call = send

    async def responses(self):
        yield AllocationResponse(new=[Allocation(allocationKey=key, nodeID="node-00000") for key in self._keys])


@pytest.mark.parametrize("numbers", [(0, 0), (0, 1, 2)], ids=["twice", "overfilled"])
def test_a_wrong_allocation_fails_the_run(numbers):
    async def run():
        shim = BenchShim(Liar([f"app-0-task-{number}" for number in numbers]))
        await shim.set_up("", [cluster.node(0)], [])
        await shim.ask(cluster.asks(0, 3, resourcePerAlloc=cluster.size(16, 1)))
        await shim.listen()

    with pytest.raises(WrongResult, match="placed twice, or overfills"):
        asyncio.run(run())
