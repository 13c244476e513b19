"""The error that bad input raises, and the wording that messages share."""

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The data, the labels or an option can't be used. The message names the culprit."""


def note(message: str) -> None:
    """Tell the user something that does not stop the work. A command prints it."""
    warnings.warn(message, stacklevel=3)


def listed(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items and count the rest.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    names = list(items)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun.

    >>> counted(1, "gene"), counted(1200, "class", "classes")
    ('1 gene', '1,200 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def about(count: float) -> str:
    """An expected count, as a person would say it.

    >>> about(63.98), about(0.02)
    ('about 64', 'less than 1')
    """
    return "less than 1" if count < 1 else f"about {count:,.0f}"
