"""Checks of scalar options."""

from collections.abc import Collection
from numbers import Integral, Real

from microarray.core.errors import InputError, listed


def check_count(value: object, name: str, least: int = 1, most: int | None = None) -> int:
    """Return `value` if it is a whole number in the range."""
    number = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if number is None or number < least or (most is not None and number > most):
        span = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return number


def check_fraction(value: object, name: str) -> float:
    """Return `value` if it is above 0 and at most 1."""
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
    return float(value)


def check_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices, len(choices))}, not {value!r}.")
    return value


def refuse_options(reason: str, **options: object) -> None:
    """Raise if an option is given that would be ignored."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{reason}, so `{name}` can't be used.")
