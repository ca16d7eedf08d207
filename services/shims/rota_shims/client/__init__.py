"""The library for writing a shim in Python. `examples/shim.py` is a whole one."""

from rota_shims.client.predicates import Predicates
from rota_shims.client.session import RequestRefused, ShimClient

__all__ = ["Predicates", "RequestRefused", "ShimClient"]
