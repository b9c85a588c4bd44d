"""The one error that users are meant to see."""


class InputError(ValueError):
    """The data or an option cannot be used. The message is one line that names the cause."""


class NoMaximum(InputError):
    """There is no MLE, or no MAP, to give. The other methods may serve all the same."""
