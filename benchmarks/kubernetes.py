"""How fast Rota and kube-scheduler bind a backlog of pods, in alternating runs, each on a control plane of its own.

    python -m benchmarks.kubernetes [--pods 5000] [--nodes 500] [--runs 3] [--kafka HOST:PORT]

The clock starts when the shim or kube-scheduler is launched, with every pod already pending. Rota's core is up by then.
"""

import argparse
import io
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

from tests.kubernetes.manifests import node, pod
from tests.kubernetes.site import Site
from tests.support.kafka import Broker
from tests.support.kubernetes import ControlPlane

SCHEDULERS = {"kube-scheduler": "default-scheduler", "Rota": "rota"}
PODS_PER_APPLICATION = 50
MOST_WATCHES = 20


def await_binds(api: ControlPlane, pods: int) -> tuple[float, float]:
    """When the first and the last were seen. The API server may end a watch; a new one lists all bound so far."""
    first = 0.0
    for _ in range(MOST_WATCHES):
        with api.watch("/api/v1/pods", fieldSelector="spec.nodeName!=", resourceVersion="0") as chunks:
            bound = 0
            for chunk in chunks:
                first = first or time.monotonic()
                if (bound := bound + chunk.count(b"\n")) >= pods:
                    return first, time.monotonic()
    raise SystemExit(f"the API server ended {MOST_WATCHES} watches before every pod was bound")


def run(scheduler: str, pods: int, nodes: int, kafka: str) -> tuple[float, float]:
    """The seconds to the first bind, and to the last."""
    cpus = -(-pods // nodes) + 2
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as api:
        site = Site(api, Path(directory), kafka)
        with redirect_stderr(io.StringIO()), site.services:  # they print their logs as they end
            manifests = [node(f"n{number}", cpus) for number in range(nodes)] + [
                pod(f"p{number}", app=f"app{number // PODS_PER_APPLICATION}", schedulerName=SCHEDULERS[scheduler])
                for number in range(pods)
            ]
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(site.add, manifests))
            if scheduler == "Rota":
                api.account("rota", "shim")
                site.core().wait_for("leading")
            start = time.monotonic()
            if scheduler == "Rota":
                site.shim()
            else:
                site.services.enter_context(api.kube_scheduler())
            first, last = (moment - start for moment in await_binds(api, pods))
            load = Counter(each["spec"].get("nodeName") for each in api.list("pods"))
            if None in load or load.total() != pods or max(load.values()) > cpus:
                raise SystemExit(
                    f"{scheduler} left {load[None]} pods unbound, and put {max(load.values())} on one node"
                )
    return first, last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pods", type=int, default=5000)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--kafka", help="default: start a broker")
    options = parser.parse_args()
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in SCHEDULERS}

    def report(name: str, first: float, last: float) -> None:
        print(
            f"{name:<24} first bind {first:5.1f} s, last {last:5.1f} s: {options.pods / last:5.0f} pods/s from launch, "
            f"{options.pods / (last - first):5.0f} from the first bind",
            flush=True,
        )

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = options.kafka or stack.enter_context(Broker(scratch / "kafka")).servers
        for _ in range(options.runs):
            for name, times in results.items():
                times.append(run(name, options.pods, options.nodes, kafka))
                report(name, *times[-1])
    for name, times in results.items():
        report(f"median: {name}", *map(statistics.median, zip(*times, strict=True)))


if __name__ == "__main__":
    main()
