"""A workload, and what happens when it is run. Traces, what-if and the demo each make one."""
