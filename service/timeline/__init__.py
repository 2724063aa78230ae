"""Every stream's past by event time, within a bound, for the console's charts."""
