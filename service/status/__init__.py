"""What HTTP and the metrics show."""
