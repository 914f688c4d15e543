"""Handles arguments, signals and the terminal. The logic is in other packages."""

from .start import main
