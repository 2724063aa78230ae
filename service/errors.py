"""Failures that the user can act on. Their messages are shown as they are, with no traceback."""


class UserError(Exception):
    """The program cannot go on."""


class Unavailable(Exception):
    """A request cannot be served now, and may be sent again."""
