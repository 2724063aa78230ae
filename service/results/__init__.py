"""What the trials add up to: totals, each arm against the control, and checks of a test."""
