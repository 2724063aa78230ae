"""Reading users' tables, for `detect` and `replay`."""
