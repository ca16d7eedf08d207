"""Rota's public Python names. Messages are in `rota_schemas.requests`, `.responses`, `.events` and `.records`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rota_events.log import Cursor, Journal, LogAddress, Security, Topic, Turn
    from rota_schemas.errors import RotaError
    from rota_shims.client import Predicates, RequestRefused, ShimClient

__all__ = [
    "Cursor",
    "Journal",
    "LogAddress",
    "Predicates",
    "RequestRefused",
    "RotaError",
    "Security",
    "ShimClient",
    "Topic",
    "Turn",
]


def __getattr__(name: str) -> object:
    """Imported on first use, because every `rota` command imports this package."""
    if name in __all__:
        for home in map(import_module, ("rota_schemas.errors", "rota_events.log", "rota_shims.client")):
            if hasattr(home, name):
                return getattr(home, name)
    raise AttributeError(f"module 'rota' has no attribute {name!r}")
