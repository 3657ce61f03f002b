"""Notices from code whose result has no place for them."""


class Notice(UserWarning):
    """A warning that says how an input was read. A command shows each one once, as a note."""
