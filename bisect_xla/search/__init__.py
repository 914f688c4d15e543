"""Evidence in; the next pair to test, or the answer, out. No I/O and no clock.

Positions run from 0, the good end, to the bad end. "The change is at c" means that c is the first bad position.
"""

from .decisions import Conclusion, Probe
from .descent import Descent
from .evidence import Knowledge, Tally
from .forecast import Forecast, Outlay, forecast
from .hunch import Suspicion, suspicion_from
from .misfits import fails_like
from .route import Catalogue
from .rules import Rules
from .search import Search

__all__ = [
    "Catalogue",
    "Conclusion",
    "Descent",
    "Forecast",
    "Knowledge",
    "Outlay",
    "Probe",
    "Rules",
    "Search",
    "Suspicion",
    "Tally",
    "fails_like",
    "forecast",
    "suspicion_from",
]
