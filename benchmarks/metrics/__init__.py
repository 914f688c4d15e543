"""Simulates searches on a metric. docs/internals/metric-benchmark.md has the method and the figures."""
