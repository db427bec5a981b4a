"""The error that users see."""


class InputError(ValueError):
    """Bad input, named so that the user can mend it. The command line exits 2, with no traceback."""
