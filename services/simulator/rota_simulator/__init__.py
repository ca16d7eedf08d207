"""A simulated shim: demo, scenarios, traces, what-if and benchmarks."""
