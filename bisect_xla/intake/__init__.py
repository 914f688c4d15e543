"""Turns a bug report or a command line into a config. The text is only read and written down, never run."""
