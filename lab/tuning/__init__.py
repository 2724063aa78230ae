"""Fitting the constants of `auto` and `multiscale`."""
