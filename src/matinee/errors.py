"""The failures that users are meant to see."""


class MatineeError(Exception):
    """Bad input or an impossible request. The message is one line that names the place and the fix."""


class NotFoundError(MatineeError):
    """No item or user goes by the given name."""


class MatineeWarning(UserWarning):
    """Part of a request was left out, such as a title in a history that matches no film."""
