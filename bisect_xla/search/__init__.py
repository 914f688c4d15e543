"""Evidence in; the next pair to test, or the answer, out. No I/O and no clock.

Positions run from 0, the good end, to the bad end. "The change is at c" means that c is the first bad position.
"""

from .decisions import Conclusion, Probe
from .descent import Descent
from .evidence import Knowledge, Landing, Tally, Transition
from .forecast import Forecast, Outlay, forecast
from .hunch import Suspicion, suspicion_from
from .misfits import fails_like
from .reverts import LastChange, Undoing
from .route import Catalogue
from .rules import Rules
from .schedule import Capacity, Orders, Task, schedule
from .search import Search
from .spells import Run, Streaks
from .turns import Turns, confirmed

__all__ = [
    "Capacity",
    "Catalogue",
    "Conclusion",
    "Descent",
    "Forecast",
    "Knowledge",
    "Landing",
    "LastChange",
    "Orders",
    "Outlay",
    "Probe",
    "Rules",
    "Run",
    "Search",
    "Streaks",
    "Suspicion",
    "Tally",
    "Task",
    "Transition",
    "Turns",
    "Undoing",
    "confirmed",
    "fails_like",
    "forecast",
    "schedule",
    "suspicion_from",
]
