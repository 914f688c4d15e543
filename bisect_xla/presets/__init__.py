"""Sets up each kind of job: pytorch with pytorch/xla, or the repositories that the user names."""
