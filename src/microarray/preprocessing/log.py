"""From values on any scale to log2."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.kinds import Kind, like
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale

SCALES = ("linear", "counts", *LOG2_PER_UNIT)

# Sequencing leaves many genes without a read; a scanner seldom reads exactly 0.
_LEAST_ZEROS_IN_COUNTS = 0.001


class UnknownScaleError(InputError):
    """The values could be logarithms or not, so the user has to say."""


def log2(
    X: Kind,
    *,
    floor: float | None = None,
    ceiling: float | None = None,
    scale: str | None = None,
) -> Kind:
    """Take base-2 logarithms, between a floor and a ceiling.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
    floor, ceiling : float, optional
        Limits in the units of `X`. Without a floor, one is chosen if any value is zero or
        negative, and a warning states it.
    scale : {"linear", "counts", "log2", "ln", "log10"}, optional
        What the values are. Counts are scaled to one library size and get a pseudocount of 1;
        logarithms only change their base. By default, what looks like logarithms is refused.

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> log2([[-5, 128, 40000]], floor=16, ceiling=1024).tolist()
    [[4.0, 7.0, 10.0]]
    """
    values = as_matrix(X).values  # type: ignore[arg-type]
    stated = scale is not None
    if scale is None:
        if apparent_scale(values) == "log":
            raise InputError(
                f"These values look like logarithms already ({value_range(values)}). "
                'If they are not, pass scale="linear".'
            )
        scale = "counts" if floor is None and looks_like_counts(values) else "linear"
    step = Logarithm.learn(values, scale, floor, ceiling)
    if floor is None and (step.clipped(values)[0] or (scale == "counts" and not stated)):
        warnings.warn(" ".join(step.sentences(values)), stacklevel=2)
    return like(X, step.apply(values))


@dataclass(frozen=True)
class Logarithm:
    """How values become log2. The limits are in the input's units."""

    scale: str
    floor: float | None
    ceiling: float | None
    library_size: float | None  # what each sample's counts are scaled to

    @classmethod
    def learn(
        cls, values: Floats, scale: str, floor: float | None, ceiling: float | None
    ) -> "Logarithm":
        check_choice(scale, "scale", SCALES)
        floor, ceiling = _limit(floor, "floor"), _limit(ceiling, "ceiling")
        if scale == "linear":
            floor = _noise_floor(values) if floor is None else floor
            if floor <= 0:
                raise InputError(f"The floor must be above 0 to take logarithms, not {floor:g}.")
        if floor is not None and ceiling is not None and ceiling <= floor:
            raise InputError(f"The ceiling ({ceiling:g}) must be above the floor ({floor:g}).")
        size = float(_library_sizes(values).mean()) if scale == "counts" else None
        return cls(scale, floor, ceiling, size)

    def unclipped(self, values: Floats) -> Floats:
        """What the limits apply to: the values, or counts at the common library size."""
        if self.library_size is None:
            return values
        return values * (self.library_size / _library_sizes(values))[:, None]

    def apply(self, values: Floats) -> Floats:
        low = -np.inf if self.floor is None else self.floor
        logs = np.clip(self.unclipped(values), low, self.ceiling)
        if self.scale in LOG2_PER_UNIT:
            return np.multiply(logs, LOG2_PER_UNIT[self.scale], out=logs)
        if self.scale == "counts":
            logs += 1
        return np.log2(logs, out=logs)

    def clipped(self, values: Floats) -> tuple[int, int]:
        """How many values lie below the floor, and how many above the ceiling."""
        scaled = self.unclipped(values)
        return (
            0 if self.floor is None else int(np.count_nonzero(scaled < self.floor)),
            0 if self.ceiling is None else int(np.count_nonzero(scaled > self.ceiling)),
        )

    def sentences(self, values: Floats) -> list[str]:
        """What `apply` does to `values`, in words."""
        raised, lowered = self.clipped(values)
        said = [
            f"{counted(number, 'value')} ({number / values.size:.1%}) "
            f"{'was' if number == 1 else 'were'} {moved} of {limit:g}."
            for number, moved, limit in (
                (raised, "raised to a floor", self.floor),
                (lowered, "lowered to a ceiling", self.ceiling),
            )
            if number
        ]
        if self.scale == "counts":
            return [
                f"Counts were scaled to the mean library size, {self.library_size:,.0f}.",
                *said,
                "Base-2 logarithms were taken after adding 1.",
            ]
        if self.scale == "linear":
            return [*said, "Base-2 logarithms were taken."]
        return said if self.scale == "log2" else [*said, f"{self.scale} was converted to log2."]


def tell_scale(values: Floats) -> str:
    """One of `SCALES`, by the look of the values. Logarithms are taken to be log2."""
    looks = apparent_scale(values)
    if looks == "unknown":
        raise UnknownScaleError(
            f"It can't be told whether these values are logarithms ({value_range(values)}). "
            "Say what they are with --scale (in Python, scale=): "
            f"{', '.join(SCALES[:-1])} or {SCALES[-1]}."
        )
    if looks == "log":
        return "log2"
    return "counts" if looks_like_counts(values) else "linear"


def looks_like_counts(values: Floats) -> bool:
    """Large whole numbers, none negative and some zero."""
    return (
        int(np.count_nonzero(values == 0)) > _LEAST_ZEROS_IN_COUNTS * values.size
        and not any(((row < 0) | (row % 1 > 0)).any() for row in values)
        and apparent_scale(values) == "linear"
    )


def value_range(values: Floats) -> str:
    if np.isnan(values).all():
        return "all are missing"
    return f"from {np.nanmin(values):g} to {np.nanmax(values):g}"


def _noise_floor(values: Floats) -> float:
    """A floor that changes nothing if all values are positive.

    Noise that takes some readings below zero leaves about as many just above it, where their
    logarithms would be wild. So as many positive values are floored, up to a quarter of them.
    """
    n_positive = np.count_nonzero(values > 0)
    if n_positive == 0:
        raise InputError(f"No value is above 0 ({value_range(values)}), so none has a logarithm.")
    n_others = np.count_nonzero(values <= 0)
    if n_others == 0:
        return float(np.nanmin(values))
    share = min(0.25, n_others / n_positive)
    return float(np.quantile(values[values > 0], share, method="lower", overwrite_input=True))


def _library_sizes(counts: Floats) -> Floats:
    if (counts < 0).any():
        raise InputError(f"Counts can't be negative, but these run {value_range(counts)}.")
    sizes = np.nansum(counts, axis=1)
    if not sizes.all():
        raise InputError(f"Sample number {sizes.argmin() + 1} has no counts at all: leave it out.")
    return sizes


def _limit(value: Any, name: str) -> float | None:
    if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"The {name} must be a finite number, not {value!r}.")
    return None if value is None else float(value)
