"""Events in, records out. No I/O, no clock, no global random state."""
