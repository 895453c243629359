"""The one error that kpost raises on purpose."""


class InputError(Exception):
    """The input or an option cannot be used. The message is one line, for the user."""
