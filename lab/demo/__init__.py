"""The service under simulated traffic."""
