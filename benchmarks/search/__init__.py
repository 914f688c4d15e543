"""The real search against a simulated clock. docs/internals/search-benchmark.md has the figures."""
