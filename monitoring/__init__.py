"""Watches streams for changes, and says which streams changed and whether that holds up.

Other parts use `monitor.Monitor` from Python, and the kernels of `step`.
"""
