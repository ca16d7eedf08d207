"""Each workload sets up its cluster, plays its timed part, and checks what is particular to it."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from rota_schemas import records as r
from rota_schemas import tags
from rota_simulator.bench import cluster as c
from rota_simulator.bench.shim import WrongResult, batches
from rota_simulator.bench.stage import Stage, percentiles

NODES, APPS, ASKS_EACH = 5000, 1000, 50
SILENCE = 1.0
"""Seconds without an allocation, after which no more is expected."""


async def _tenant_cluster(stage: Stage, nodes: Sequence[r.NodeInfo], apps: int, queues_for: int = 0) -> None:
    config = c.configuration(c.tenant_queues(queues_for or len(nodes)), stage.node_policy)
    await stage.shim.set_up(config, nodes, [c.application(number) for number in range(apps)])


def _plain_nodes(stage: Stage, count: int = NODES) -> list[r.NodeInfo]:
    return [c.node(number) for number in range(stage.scaled(count, least=c.PARENTS))]


def _tenant_asks(apps: int, name: str = "task") -> list[r.Allocation]:
    return [ask for app in range(apps) for ask in c.asks(app, ASKS_EACH, name)]


async def _burst(stage: Stage, asks: Sequence[r.Allocation], unplaceable: int = 0) -> None:
    async with stage.timed():
        await stage.shim.ask(asks)
        await stage.shim.until_waiting(unplaceable)


async def uniform(stage: Stage) -> None:
    config = c.configuration([{"name": "a"}, {"name": "b"}], stage.node_policy)
    await stage.shim.set_up(config, _plain_nodes(stage), [c.application(0, "root.a"), c.application(1, "root.b")])
    await _burst(stage, [a for app in (0, 1) for a in c.asks(app, stage.scaled(25_000), resourcePerAlloc=c.size(1, 1))])


async def tenants(stage: Stage) -> None:
    await _tenant_cluster(stage, _plain_nodes(stage), stage.scaled(APPS))
    await _burst(stage, _tenant_asks(stage.scaled(APPS)))


async def backlog(stage: Stage, *, reserved: bool = False) -> None:
    """A cluster with no headroom reserves nothing, so a large drained node is what makes every node be reserved."""
    shim, nodes, rng = stage.shim, _plain_nodes(stage, 1000), random.Random(0)
    spare = replace(c.node(len(nodes)), action="CREATE_DRAIN", schedulableResource=c.size(1024, 4096, 1024))
    await _tenant_cluster(stage, nodes + [spare] * reserved, stage.scaled(APPS), len(nodes))
    await shim.ask(_tenant_asks(stage.scaled(APPS)))
    await shim.served()
    while await shim.heard_within(max(3, 10 * min(stage.scale, 1))):  # past the first reports of what waits
        pass
    victims = rng.sample(sorted(shim.running), min(stage.scaled(5000), len(shim.running)))
    async with stage.timed():
        for start in range(0, len(victims), 50):
            shim.not_before = time.perf_counter()
            await shim.release(victims[start : start + 50])
            await shim.heard_within(SILENCE)


async def constrained(stage: Stage) -> None:
    """Ten pools, two of them tainted. A tenth of the shapes take one node each, and a twentieth fit nowhere."""
    nodes = _plain_nodes(stage)
    for number, node in enumerate(nodes):
        node.attributes = {"pool": str(number % 10), "zone": str(number % 3), "host": node.nodeID}
        node.taints = [r.Taint(key="dedicated", value=str(number % 10))] * (number % 10 < 2)
    await _tenant_cluster(stage, nodes, stage.scaled(APPS))
    each = min(ASKS_EACH, len(nodes) // 10)
    asks = [ask for app in range(stage.scaled(APPS)) for ask in c.asks(app, each, **_constrained_shape(app % 200))]
    await _burst(stage, asks, sum(ask.constraints.nodeSelector["pool"] == "none" for ask in asks if ask.constraints))
    apart: Counter[tuple[str, str]] = Counter()
    for ask, node_id in stage.shim.running.values():
        assert ask.constraints is not None
        apart[ask.allocationTags[f"{tags.LABEL}shape"], node_id] += bool(ask.constraints.podAntiAffinity)
        if not ask.constraints.nodeSelector.items() <= (stage.shim.nodes[node_id].attributes or {}).items():
            raise WrongResult(f"{ask.allocationKey} is on {node_id}, against its selector")
    if max(apart.values()) > 1:
        raise WrongResult(f"anti-affinity was broken: {apart.most_common(1)}")


def _constrained_shape(number: int) -> dict[str, object]:
    pool, row = str(number % 10), number // 10
    same = r.LabelSelector(matchLabels={"shape": str(number)})
    constraints = r.Constraints(
        nodeSelector={"pool": "none" if row == 7 else pool},
        tolerations=[r.Toleration(key="dedicated", value=pool)] * (number % 10 < 2),
        podAntiAffinity=[r.PodAffinityTerm(topologyKey="host", labelSelector=same)] * (row in (0, 10)),
    )
    size = c.size(1 + row % 4, 1 + number % 7)
    return {"resourcePerAlloc": size, "constraints": constraints, "allocationTags": {f"{tags.LABEL}shape": str(number)}}


async def gangs(stage: Stage) -> None:
    """Gangs of 25. The real asks are sent once a gang's placeholders are placed, and both count as allocations."""
    shim, nodes, apps, members = stage.shim, _plain_nodes(stage), range(stage.scaled(APPS)), ASKS_EACH // 2
    totals = [{name: amount * members for name, amount in c.tenant_size(app).items()} for app in apps]
    applications = [c.application(app, placeholderAsk=totals[app], gangSchedulingStyle="Hard") for app in apps]
    await shim.set_up(c.configuration(c.tenant_queues(len(nodes)), stage.node_policy), nodes, applications)
    real = {f"app-{app}": c.asks(app, members, taskGroupName="workers") for app in apps}
    placed: Counter[str] = Counter()

    def start_when_whole(ask: r.Allocation) -> list[r.Allocation]:
        placed[ask.applicationID] += 1
        return real[ask.applicationID] if placed[ask.applicationID] == members else []

    shim.on_placed = start_when_whole
    await _burst(
        stage, [a for n in apps for a in c.asks(n, members, "place", taskGroupName="workers", placeholder=True)]
    )
    if shim.running.keys() != {ask.allocationKey for asks in real.values() for ask in asks}:
        raise WrongResult("the real asks have not taken just their placeholders' places")


async def preemption(stage: Stage) -> None:
    """Eight parents fill every node with tasks of 2 and 4 cores. The other two then ask for a fifth of it all."""
    shim, nodes = stage.shim, _plain_nodes(stage)
    parents = [c.parent_queue(p, len(nodes), len(nodes) * (0.05 if p < 8 else 0.2)) for p in range(c.PARENTS)]
    await shim.set_up(c.configuration(parents, stage.node_policy), nodes, list(map(c.application, range(c.LEAVES))))
    rng, policy = random.Random(0), r.PreemptionPolicy(allowPreemptSelf=True, allowPreemptOther=True)
    held = []
    for node in nodes:
        for slot, cores in enumerate(rng.sample([2] * 8 + [4] * 4, 12)):
            fields = {"resourcePerAlloc": c.size(cores, 4), "nodeID": node.nodeID, "preemptionPolicy": policy}
            held += c.asks(rng.randrange(80), 1, f"{node.nodeID}-{slot}", **fields)
    await shim.ask(held)
    await shim.until_waiting()
    old = {"preemptionPolicy": policy, "allocationTags": {tags.CREATED: str(int(time.time()) - 60)}}
    each = max(1, len(nodes) * c.NODE_CORES // 5 // (20 * 3))
    asks = [a for app in range(80, 100) for a in c.asks(app, each, resourcePerAlloc=c.size(2 + app % 2 * 2, 4), **old)]
    await _burst(stage, asks)
    stage.figures |= {"victims": shim.victims, "victimsPerSecond": shim.victims / float(stage.figures["seconds"])}
    if not 0 < shim.victims <= 2 * len(asks):
        raise WrongResult(f"{shim.victims} victims went for {len(asks)} asks")


async def steady(stage: Stage) -> None:
    """Ten asks every 10 ms, whatever has become of the earlier ones."""
    shim, apps = stage.shim, stage.scaled(APPS)
    await _tenant_cluster(stage, _plain_nodes(stage), apps)
    asks = [replace(c.asks(n % apps, 1)[0], allocationKey=f"task-{n}") for n in range(stage.scaled(20_000, least=100))]
    lags: list[float] = []

    async def follow_projector() -> None:
        while stage.projector:
            await asyncio.sleep(0.25)
            lags.append(await stage.projector.seconds_to_reach(shim.last_placement))

    following = asyncio.create_task(follow_projector())
    async with stage.timed():
        began = time.perf_counter()
        for start in range(0, len(asks), 10):
            await asyncio.sleep(began + start / 1000 - time.perf_counter())
            await shim.ask(asks[start : start + 10])
        await shim.until_waiting()
    following.cancel()
    stage.figures |= percentiles("projectorLag", lags) if lags else {}


async def stuck(stage: Stage) -> None:
    """`tenants`, beside twice as many asks that fit nowhere: half too large, half with a selector that none meets."""
    shim, apps = stage.shim, stage.scaled(APPS)
    await _tenant_cluster(stage, _plain_nodes(stage), apps)
    nowhere = r.Constraints(nodeSelector={"pool": "none"})
    for app in range(apps):
        await shim.ask(c.asks(app, ASKS_EACH, "large", resourcePerAlloc=c.size(33 + app % 4, 1 + app % 7)))
        await shim.ask(c.asks(app, ASKS_EACH, "picky", constraints=nowhere))
    await shim.served()
    quiet, end = max(2.0, 31 * min(stage.scale, 1)), -1  # at full size, two of the core's slow ticks
    while end != (end := await stage.end_of_events()):
        cpu = stage.core.cpu_seconds()
        await asyncio.sleep(quiet)
    idle = {"idleSecondsWithNoEvent": quiet, "idleCoreCpuPercent": (stage.core.cpu_seconds() - cpu) / quiet * 100}
    await _burst(stage, _tenant_asks(apps), len(shim.waiting))
    stage.figures |= idle


async def churn(stage: Stage) -> None:
    """100,000 allocations, each replaced ten times."""
    shim, apps = stage.shim, stage.scaled(APPS)
    await _tenant_cluster(stage, _plain_nodes(stage), apps)

    def generation(number: int) -> list[r.Allocation]:
        return [a for n in range(apps) for a in c.asks(n, 100, f"g{number}", resourcePerAlloc=c.size(1, 1 + n % 7))]

    await shim.ask(generation(0))
    await shim.until_waiting()
    memory = [stage.core.mib()]
    async with stage.timed():
        for number in range(1, 11):
            for old, new in zip(batches(list(shim.running)), batches(generation(number)), strict=True):
                await shim.ask(new)
                await shim.release(old)
                await shim.until_waiting(4 * len(new))
            await shim.until_waiting()
            memory.append(stage.core.mib())
    stage.figures |= {"coreMiBWhenFilled": memory[0], "coreMiBHalfway": memory[5], "coreMiBAtTheEnd": memory[-1]}


WORKLOADS: dict[str, Callable[[Stage], Awaitable[None]]] = {
    "uniform": uniform,
    "tenants": tenants,
    "backlog": backlog,
    "backlog-reserved": partial(backlog, reserved=True),
    "constrained": constrained,
    "gangs": gangs,
    "preemption": preemption,
    "steady": steady,
    "stuck": stuck,
    "churn": churn,
}
