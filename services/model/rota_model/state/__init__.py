"""Nodes, queues and applications, and the fold that builds them from events."""

from rota_model.state.application import Application
from rota_model.state.ask import Ask, Reservation, Shape
from rota_model.state.cluster import Partition, State
from rota_model.state.fold import apply
from rota_model.state.node import Foreign, Node, Pod
from rota_model.state.queue import Queue

__all__ = [
    "Application",
    "Ask",
    "Foreign",
    "Node",
    "Partition",
    "Pod",
    "Queue",
    "Reservation",
    "Shape",
    "State",
    "apply",
]
