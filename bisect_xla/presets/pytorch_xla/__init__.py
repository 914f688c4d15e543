"""Holds all that is specific to pytorch and pytorch/xla. No other code names them, apart from the config's keys."""
