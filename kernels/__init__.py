"""Plumbing for numba: compiling, tables with a schema, and random numbers."""
