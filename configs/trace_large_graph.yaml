# The bad end is the older one, so this looks for the release in which tracing got faster. That is 2.7.0.
good: 2.7.0
bad: 2.6.0

reproducer:
  command: python reproducers/trace_large_graph.py

expect:
  metric:
    pattern: 'trace time: ([0-9.]+)'
    min_change: 20%

prebuilt: pypi  # without this line, torch comes as the much smaller CPU build from its own index
search: {depth: release}
