"""The one error that users are meant to see."""


class UserError(Exception):
    """Input that the user can fix. Commands print it as one line, with no traceback."""


class Diverged(UserError):
    """Training has left the finite numbers."""


class UnfaithfulExport(UserError):
    """An exported model would not translate as the policy does."""
