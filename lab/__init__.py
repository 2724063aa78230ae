"""Trying things out: files, simulations, plots and demo traffic."""
