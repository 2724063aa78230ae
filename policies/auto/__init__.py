"""The default policy: a Bayesian memory of changes, and exploration that follows the gain."""
