"""From values on any scale to log2."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.kinds import Kind, like
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import COUNTS, LOG2_PER_UNIT, SCALES, value_range
from microarray.preprocessing.step import Description, Step, stored_numbers
from microarray.stats.counts import TMM, as_counts, totals

# A proportion of 0 or 1 has no M-value.
_LEAST_PROPORTION = 0.001
_CONVERSIONS = {
    "linear": "Base-2 logarithms were taken.",
    "beta": "They became M-values, log2(b / (1 − b)): fold changes are differences of these.",
    "ct": "Their signs were reversed, which gives log2 expression.",
    **{base: f"{base} was converted to log2." for base in ("ln", "log10")},
    **dict.fromkeys(COUNTS, "Base-2 logarithms were taken after adding 1."),
}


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
    scale : {"linear", "counts", "log2", "ln", "log10", "ct", "beta", "log2-counts"}, optional
        What the values are; by default it is told from them, and what looks like log2 is refused.
        Counts are scaled to one library size by TMM and get a pseudocount of 1, proportions become
        M-values, Ct values change their sign, and logarithms their base.

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> log2([[-5, 128, 40000]], floor=16, ceiling=1024).tolist()
    [[4.0, 7.0, 10.0]]
    """
    matrix = as_matrix(X)  # type: ignore[arg-type]
    step = Logarithm(floor, ceiling, scale or _scale_to_log(matrix)).fit(matrix.values)
    said, facts = step.describe(matrix.values)
    if (floor is None and facts.get("n_floored")) or step.scale_ not in (scale, "linear"):
        warnings.warn(said, stacklevel=2)
    return like(X, step.transform(matrix.values), scale=matrix.scale_as(scale).in_log2())


@dataclass(eq=False, repr=False)
class Logarithm(Step):
    """Brings values to log2. The limits are in the input's units."""

    key = "logarithm"

    floor: float | None = None
    ceiling: float | None = None
    scale: str | None = None

    def fit(self, values: Floats, source: Expression | None = None) -> Self:
        """`source` is what the values came in, which may carry their scale."""
        scale = self.scale or _scale_to_log(as_matrix(values if source is None else source))
        floor, ceiling = self.floor, self.ceiling
        if scale == "linear" and floor is None:
            floor = _noise_floor(values)
        tmm, sizes = TMM.fit(as_counts(values, scale)) if scale in COUNTS else (None, None)
        return self._learned(scale, floor, ceiling, None if sizes is None else sizes.mean(), tmm)

    def _learned(self, scale: str, floor: Any, ceiling: Any, size: Any, tmm: TMM | None) -> Self:
        """Check and keep what was learned, or stored."""
        floor, ceiling = _limit(floor, "floor"), _limit(ceiling, "ceiling")
        if scale == "linear" and not floor > 0:
            raise InputError(f"The floor must be above 0 to take logarithms, not {floor:g}.")
        if scale == "beta":
            floor = max(floor or 0, _LEAST_PROPORTION)
            ceiling = min(ceiling or 1, 1 - _LEAST_PROPORTION)
        if floor is not None and ceiling is not None and ceiling <= floor:
            raise InputError(f"The ceiling ({ceiling:g}) must be above the floor ({floor:g}).")
        self.scale_ = check_choice(scale, "scale", SCALES)
        self.floor_, self.ceiling_, self.tmm_ = floor, ceiling, tmm
        self.library_size_ = _limit(size, "library size")
        return self

    def unclipped(self, values: Floats) -> Floats:
        """What the limits apply to: the values, or counts at the common library size."""
        if self.library_size_ is None:
            return values
        counts = as_counts(values, self.scale_)
        sizes = self.tmm_.library_sizes(counts) if self.tmm_ else totals(counts)
        return counts * (self.library_size_ / sizes)[:, None]

    def transform(self, values: Floats) -> Floats:
        if self.scale_ == "beta" and ((values < 0) | (values > 1)).any():
            raise InputError(f"Proportions lie between 0 and 1, not {value_range(values)}.")
        low = -np.inf if self.floor_ is None else self.floor_
        logs = np.clip(self.unclipped(values), low, self.ceiling_)
        if self.scale_ in LOG2_PER_UNIT:
            return np.multiply(logs, LOG2_PER_UNIT[self.scale_], out=logs)
        if self.scale_ == "beta":
            logs /= 1 - logs
        elif self.scale_ in COUNTS:
            logs += 1
        return np.log2(logs, out=logs)

    def clipped(self, values: Floats) -> tuple[int, int]:
        """How many values lie below the floor, and how many above the ceiling."""
        raised, lowered = (
            0 if limit is None else int(np.count_nonzero(beyond(self.unclipped(values), limit)))
            for beyond, limit in ((np.less, self.floor_), (np.greater, self.ceiling_))
        )
        return raised, lowered

    def describe(self, values: Floats) -> Description:
        raised, lowered = self.clipped(values)
        said = [
            f"{counted(number, 'value')} ({number / values.size:.1%}) "
            f"{'was' if number == 1 else 'were'} {moved} of {limit:g}."
            for number, moved, limit in (
                (raised, "raised to a floor", self.floor_),
                (lowered, "lowered to a ceiling", self.ceiling_),
            )
            if number
        ]
        if self.scale_ in COUNTS:
            scaled = f"Counts were scaled to the mean library size, {self.library_size_:,.0f}, "
            said.insert(0, f"{scaled}after TMM (Robinson and Oshlack 2010).")
        if self.scale_ in _CONVERSIONS:
            said.append(_CONVERSIONS[self.scale_])
        facts = {
            "step": "log2",
            "scale": self.scale_,
            "floor": self.floor_ if raised else self.floor,
            "ceiling": self.ceiling_,
            "library_size": self.library_size_,
            "n_floored": raised,
            "n_capped": lowered,
        }
        return " ".join(said), facts if said else {}

    def needs_most_genes(self) -> bool:
        return self.scale_ in COUNTS

    def store(self) -> Any:
        return {
            "scale": self.scale_,
            "floor": self.floor_,
            "ceiling": self.ceiling_,
            "library_size": self.library_size_,
            "tmm": self.tmm_
            and {"reference": self.tmm_.reference.tolist(), "centre": self.tmm_.centre},
        }

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        scale, floor, ceiling = stored["scale"], stored["floor"], stored["ceiling"]
        size = stored["library_size"]
        if tmm := stored.get("tmm"):  # version 1 scaled counts by their totals alone
            tmm = TMM(stored_numbers(tmm["reference"], n_genes), float(tmm["centre"]))
        is_damaged = tmm and not (0 < tmm.centre < np.inf and tmm.reference.min() >= 0)
        if is_damaged or (scale in COUNTS and not size > 0):
            raise ValueError("its library size or TMM reference is out of range")
        return cls(floor, ceiling, scale)._learned(scale, floor, ceiling, size, tmm or None)


def _scale_to_log(matrix: Matrix) -> str:
    """Whoever asks for logarithms has said that values of no clear scale are none yet."""
    if (name := matrix.scale.settled("linear")) in ("log2", "z-score"):
        raise InputError(
            f"These values look like logarithms already ({value_range(matrix.values)}). "
            'If they are not, pass scale="linear".'
        )
    return name


def _noise_floor(values: Floats) -> float:
    """A floor that changes nothing if all values are positive.

    Noise that takes some readings below zero leaves about as many just above it, where their
    logarithms would be wild. So as many positive values are floored, up to a quarter of them.
    """
    positive, n_others = values[values > 0], np.count_nonzero(values <= 0)
    if not positive.size:
        raise InputError(f"No value is above 0 ({value_range(values)}), so none has a logarithm.")
    place = int((positive.size - 1) * min(0.25, n_others / positive.size))
    return float(np.partition(positive, place)[place] if place else positive.min())


def _limit(value: Any, name: str) -> Any:
    if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"The {name} must be a finite number, not {value!r}.")
    return None if value is None else float(value)
