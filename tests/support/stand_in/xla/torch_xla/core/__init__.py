"""As upstream has it."""
