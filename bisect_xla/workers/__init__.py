"""Hands builds and runs to other processes, here or on a Ray cluster. Those processes run `driver/worker.py`."""

from .messages import JobSpec, Order, Report
from .pool import Done, WorkerPool
