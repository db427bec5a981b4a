"""The errors that users see, and the words that help to mend them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, named so that the user can mend it. The command line exits 2 with the message."""


class TrialsFailedError(RuntimeError):
    """A sweep ended with failed trials. The command line exits 1."""


def nearest(found: str, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, and the others if there are few."""
    names = list(dict.fromkeys(valid))
    if not names:
        return "There are none to choose from."
    listing = f"Valid: {', '.join(names)}." if len(names) <= 60 else ""
    close = get_close_matches(found.lower(), names, n=1, cutoff=0.5 if listing else 0)
    return f"Did you mean {close[0]!r}? {listing}".strip() if close else listing


def listed(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
