"""Notices from code whose result has no place for them."""


class Notice(UserWarning):
    """How an input was read. Issue it with `warnings.warn`; a command shows it once, as a note."""
