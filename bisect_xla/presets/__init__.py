"""What the tool knows about particular projects."""
