"""How many nodes each cause rules out for an ask, and which node comes nearest."""

from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest
from typing import Any, NamedTuple

from rota_model.policy.constraints import mismatches
from rota_model.policy.explain.cause import Cause
from rota_model.policy.fit import Fit
from rota_model.policy.wording import amounts, counted, duration
from rota_model.state import Ask, Node, Partition, Reservation
from rota_model.state.resources import Resource, fits, shortfall

RESERVATIONS_NAMED = 3
DRAINED, RESERVED, FAILED_BIND = "node(s) were drained", "node(s) were reserved", "node(s) failed to bind it lately"


class _Miss(NamedTuple):
    node: Node
    short: Resource
    obstacles: list[str]
    """All but its lack of room."""


def open_to(partition: Partition, ask: Ask) -> list[Node]:
    """All nodes, or its required one."""
    if not ask.required_node:
        return list(partition.nodes.values())
    return [partition.nodes[ask.required_node]] if ask.required_node in partition.nodes else []


def causes(partition: Partition, fit: Fit) -> Iterator[Cause]:
    """Nothing, if a node would take the ask now."""
    ask, now = fit.ask, fit.now
    nodes = open_to(partition, ask)
    if not nodes:
        text = f"Its required node {ask.required_node} is" if ask.required_node else "No node is"
        text += " not registered." if ask.required_node else " registered."
        yield Cause("nodes", text, "It waits for the shim to add one.", {"nodes": 0, "ruledOut": {}})
        return
    misses = []
    for node in nodes:
        miss = _Miss(node, shortfall(ask.shape.amounts, node.free), _obstacles(fit, node))
        if not (miss.short or miss.obstacles):
            break
        misses.append(miss)
    else:
        yield _ruled_out(fit, misses)
        if held := ask.reservation:
            text = f"It has reserved {held.node.id} for {duration(now - held.reserved_at)}."
            yield Cause("reservation", text, "It starts when that node, or any other, has room.", _reservation(held))


def question(ask: Ask, now: int) -> Iterator[Cause]:
    if ask.question is not None:
        text = f"The shim was asked about {counted(len(ask.question.candidates), 'node')}, and has not yet answered."
        remedy = f"The question is given up in {duration(ask.question.deadline - now)}."
        yield Cause("question", text, remedy, {"deadline": ask.question.deadline})


def _obstacles(fit: Fit, node: Node) -> list[str]:
    ask = fit.ask
    declared = (*mismatches(ask.shape.constraints, node), *(fit.company.objections(node) if fit.company else ()))
    found = list(dict.fromkeys(declared))
    found += fit.refusals(node)
    if fit.avoids(node):
        found.append(FAILED_BIND)
    if not (node.open or ask.required_node or ask.key in node.reservations):
        found += [DRAINED] * (not node.schedulable) + [RESERVED] * bool(node.reservations)
    return found


def _ruled_out(fit: Fit, misses: list[_Miss]) -> Cause:
    """A node counts under each of its causes."""
    ask = fit.ask

    def distance(miss: _Miss) -> tuple[object, ...]:
        lasting = set(miss.obstacles) - {RESERVED, FAILED_BIND}
        lacking = sum(amount / ask.resource[name] for name, amount in miss.short.items())
        return len(lasting), not fits(ask.shape.amounts, miss.node.capacity), len(miss.obstacles), lacking, miss.node.id

    tally = Counter(f"node(s) were short of {name}" for miss in misses for name in miss.short)
    tally.update(obstacle for miss in misses for obstacle in miss.obstacles)
    counts = dict(sorted(tally.items(), key=lambda pair: (-pair[1], pair[0])))
    nearest = min(misses, key=distance)
    if ask.required_node:
        text = f"Its required node {nearest.node.id} {_faults(fit, nearest)}."
    else:
        listed = "; ".join(_sentence(count, cause) for cause, count in counts.items())
        text = f"No node of {len(misses):,} can take {ask.key}: {listed}. "
        text += f"Nearest miss: {nearest.node.id}, which {_faults(fit, nearest)}."
    others = (held for miss in misses if RESERVED in miss.obstacles for held in miss.node.reservations.values())
    reserved = nsmallest(RESERVATIONS_NAMED, others, key=lambda held: (held.stale_at, held.ask.seq))
    if reserved:
        text += f" Reserved: {', '.join(_reserved_by(held, fit.now) for held in reserved)}."
    details = {
        "nodes": len(misses),
        "ruledOut": counts,
        "nearestMiss": {"nodeID": nearest.node.id, "short": nearest.short, "obstacles": nearest.obstacles},
        "reservations": [_reservation(held) for held in reserved],
    }
    return Cause("nodes", text, _remedy(fit, nearest), details)


def _sentence(count: int, cause: str) -> str:
    if not cause.startswith("node(s) "):
        return f"{counted(count, 'node')}: {cause}"
    predicate = cause.removeprefix("node(s) ")
    return f"{counted(count, 'node')} {_singular(predicate) if count == 1 else predicate}"


def _singular(predicate: str) -> str:
    return predicate.replace("were ", "was ", 1) if predicate.startswith("were ") else predicate


def _faults(fit: Fit, miss: _Miss) -> str:
    faults = [f"is short of {amounts(miss.short)}"] if miss.short else []
    for obstacle in miss.obstacles:
        if obstacle == FAILED_BIND and fit.ask.avoided:
            faults.append(f"failed to bind it and is avoided for {duration(fit.ask.avoided[miss.node.id] - fit.now)}")
        elif obstacle.startswith("node(s) "):
            faults.append(_singular(obstacle.removeprefix("node(s) ")))
        else:
            faults.append(f"was refused by the shim ({obstacle})")
    return " and ".join(faults)


def _remedy(fit: Fit, nearest: _Miss) -> str:
    if set(nearest.obstacles) - {RESERVED, FAILED_BIND}:
        return "No node suits it as things are: change its constraints or the nodes, or add a node that does."
    if not fits(fit.ask.shape.amounts, nearest.node.capacity):
        return "No node that suits it is large enough, even empty: ask for less, or add a larger node."
    return "It starts when a node has room for it, or one is added."


def _reserved_by(held: Reservation, now: int) -> str:
    age = f"stale in {duration(held.stale_at - now)}" if now < held.stale_at else "stale"
    return f"{held.node.id} by {held.ask.key} ({age})"


def _reservation(held: Reservation) -> dict[str, Any]:
    return {"nodeID": held.node.id, "allocationKey": held.ask.key, "staleAt": held.stale_at}
