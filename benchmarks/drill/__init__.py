"""Faults injected into a real cluster on one machine: `python -m benchmarks.drill`."""
