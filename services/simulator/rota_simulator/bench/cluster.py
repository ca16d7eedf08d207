"""The nodes, queues, applications and asks that the workloads are made of."""

from typing import Any

import orjson

from rota_schemas.records import AddApplicationRequest, Allocation, NodeInfo, UserGroupInformation

CORE, GIB = 1000, 2**30
NODE_CORES, NODE_GIB, NODE_PODS = 32, 128, 110
PARENTS = LEAVES_EACH = 10
LEAVES = PARENTS * LEAVES_EACH


def size(cores: int, gib: int, pods: int = 1) -> dict[str, int]:
    return {"vcore": cores * CORE, "memory": gib * GIB, "pods": pods}


def node(number: int) -> NodeInfo:
    return NodeInfo(
        nodeID=f"node-{number:05}", action="CREATE", schedulableResource=size(NODE_CORES, NODE_GIB, NODE_PODS)
    )


def share(nodes: float) -> dict[str, str]:
    """What this many nodes hold, as a configuration spells it."""
    return {"vcore": f"{int(nodes * NODE_CORES * CORE)}m", "memory": str(int(nodes * NODE_GIB * GIB))}


def configuration(queues: list[dict[str, Any]], node_policy: str) -> str:
    root = {"name": "root", "submitacl": "*", "queues": queues}
    partition = {"name": "default", "nodesortpolicy": {"type": node_policy}, "queues": [root]}
    return orjson.dumps({"partitions": [partition]}).decode()


def parent_queue(number: int, nodes: int, guaranteed: float) -> dict[str, Any]:
    """Its maximum is the cluster and each leaf's is half of it. `guaranteed` is in nodes, split evenly among them."""
    leaf = {"resources": {"guaranteed": share(guaranteed / LEAVES_EACH), "max": share(nodes / 2)}}
    return {
        "name": f"p{number}",
        "resources": {"guaranteed": share(guaranteed), "max": share(nodes)},
        "queues": [{"name": f"l{each}", **leaf} for each in range(LEAVES_EACH)],
    }


def tenant_queues(nodes: int) -> list[dict[str, Any]]:
    return [parent_queue(number, nodes, nodes / PARENTS) for number in range(PARENTS)]


def leaf_path(number: int) -> str:
    parent, leaf = divmod(number % LEAVES, LEAVES_EACH)
    return f"root.p{parent}.l{leaf}"


def application(number: int, queue: str = "", **fields: Any) -> AddApplicationRequest:
    user = UserGroupInformation(user=f"user-{number % LEAVES}", groups=["bench"])
    return AddApplicationRequest(
        applicationID=f"app-{number}", queueName=queue or leaf_path(number), ugi=user, **fields
    )


def tenant_size(app: int) -> dict[str, int]:
    return size(1 + app % 4, 1 + app % 7)


def asks(app: int, count: int, name: str = "task", /, **fields: Any) -> list[Allocation]:
    fields = {"applicationID": f"app-{app}", "resourcePerAlloc": tenant_size(app)} | fields
    return [Allocation(allocationKey=f"app-{app}-{name}-{number}", **fields) for number in range(count)]
