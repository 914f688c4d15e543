"""Sets up each kind of job: pytorch with pytorch/xla, the repositories that the user names, or packages."""
