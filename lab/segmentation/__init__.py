"""The lasting changes of a whole series, beside its trend, its cycles and its noise."""
