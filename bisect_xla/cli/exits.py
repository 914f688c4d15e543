"""Defines the exit code of each status. It imports nothing, so it is safe to load before signals are handled."""

STOPPED = "It was stopped. Run the same command again to continue."
EXIT_CODES = {
    "found": 0,
    "complete": 0,
    "healthy": 0,
    "known": 0,
    "unfinished": 0,
    "busy": 0,
    "usage": 2,
    "range": 3,
    "budget": 3,
    "not_reproduced": 4,
    "good_end_fails": 4,
    "untestable": 4,
    "inconclusive": 4,
    "infrastructure": 5,
    "interrupted": 130,
}
