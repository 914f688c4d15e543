"""Holds what the tool knows about particular projects."""
