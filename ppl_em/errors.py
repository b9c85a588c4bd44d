"""The one error that users are meant to see."""


class InputError(ValueError):
    """The data or an option cannot be used. The message is one line that names the cause."""
