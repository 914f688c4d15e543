"""All that is peculiar to pytorch and pytorch/xla. No other code knows their names, apart from the config's keys."""
