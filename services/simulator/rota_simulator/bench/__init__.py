"""Benchmarks: a workload through the real services, checked before any figure is given."""

from rota_simulator.bench.run import Options, measure
from rota_simulator.bench.workloads import WORKLOADS

__all__ = ["WORKLOADS", "Options", "measure"]
