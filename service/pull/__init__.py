"""`driftarm pull`: feeds a monitor from Prometheus. It reaches the service only by HTTP."""
