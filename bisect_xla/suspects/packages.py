"""Scores the packages that a failure's trace points at."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from ..model.failure import Failure

_NAMED_BY_THE_ERROR, _INNERMOST, _DECAY = 0.6, 0.3, 0.5


def package_scores(failure: Failure, modules: Mapping[str, Collection[str]]) -> dict[str, float]:
    """Returns a score for each package, given its modules. An error that names a package counts most, then frames."""
    said = " ".join(filter(None, [failure.exception, failure.raw_message or failure.message, failure.caused_by]))
    words = set(re.findall(r"\w+", said.lower()))
    places = [
        *failure.unnamed,
        *(failure.frames if failure.frames != failure.python_frames else ()),
        *failure.python_files,
    ]
    tops = list(dict.fromkeys(re.split(r"\W", place)[0] for place in places))
    scores = {}
    for name, own in modules.items():
        depths = [depth for depth, top in enumerate(tops) if top in own]
        is_named = not words.isdisjoint(module.lower() for module in own)
        scores[name] = _NAMED_BY_THE_ERROR * is_named + (_INNERMOST * _DECAY ** depths[0] if depths else 0)
    return {name: score for name, score in scores.items() if score}
