"""Reads a Failure from a log, and tells whether two failures are the same."""

from .build_errors import first_build_error, met_a_full_disk
from .match import compare
from .messages import normalise
from .read import read_log
from .symbols import demangle, function_name
