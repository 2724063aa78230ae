"""What the trials add up to: totals, and the lift over a holdout."""
