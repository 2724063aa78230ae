"""What an application needs to choose arms by itself. It imports no numba."""
