"""The demo's nodes, and the pods that other schedulers run on them."""

from collections.abc import Iterator
from importlib.resources import files

from rota_model.state.resources import Resource
from rota_schemas import tags
from rota_schemas.records import Allocation, NodeInfo, Taint
from rota_schemas.requests import AllocationRequest, NodeRequest, RegisterResourceManagerRequest, Request
from rota_simulator.virtual import RM_ID

POOL, ZONE = "pool", "topology.kubernetes.io/zone"
CONFIG = files(__package__).joinpath("queues.yaml").read_text()


def size(cores: float, gibibytes: float, gpus: int = 0) -> Resource:
    return {"vcore": int(cores * 1000), "memory": int(gibibytes * 2**30)} | ({"nvidia.com/gpu": gpus} if gpus else {})


_POOLS = {
    "standard": (28, size(16, 64), False),
    "highmem": (10, size(32, 256), False),
    "gpu": (8, size(64, 512, 8), True),
    "large": (2, size(96, 1024), True),
}
"""How many nodes, their size, and whether they are tainted for work that names the pool."""


def set_up() -> list[Request]:
    nodes = list(_nodes())
    pods = [
        Allocation(
            allocationKey=f"{name}-{node.nodeID}",
            nodeID=node.nodeID,
            resourcePerAlloc=size(0.25, 0.5),
            allocationTags={tags.FOREIGN: kind, tags.NAMESPACE: "kube-system", tags.POD_NAME: f"{name}-{node.nodeID}"},
        )
        for node in nodes
        for name, kind in (("kube-proxy", "static"), ("log-shipper", "default"))
    ]
    return [
        RegisterResourceManagerRequest(rmID=RM_ID, config=CONFIG),
        NodeRequest(rmID=RM_ID, nodes=nodes),
        AllocationRequest(rmID=RM_ID, allocations=pods),
    ]


def _nodes() -> Iterator[NodeInfo]:
    for pool, (count, capacity, tainted) in _POOLS.items():
        for index in range(count):
            yield NodeInfo(
                nodeID=f"{pool}-{index + 1:02}",
                action="CREATE",
                schedulableResource=capacity,
                attributes={POOL: pool, ZONE: "abc"[index % 3], "si/instance-type": pool},
                taints=[Taint(key=POOL, value=pool)] if tainted else [],
            )
