"""Defines the exit code of each status. It imports nothing, so it is safe to load before signals are handled."""

STOPPED = "It was stopped. Run the same command again to continue."
EXIT_CODES = {
    **dict.fromkeys(("found", "complete", "healthy", "known", "unfinished", "busy"), 0),
    "usage": 2,
    **dict.fromkeys(("range", "budget"), 3),
    **dict.fromkeys(("not_reproduced", "good_end_fails", "untestable", "inconclusive"), 4),
    "infrastructure": 5,
    "interrupted": 130,
}
