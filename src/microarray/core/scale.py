"""What a matrix's values are: one decision, from the arrays, their noise and their record."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, listed
from microarray.core.options import check_choice
from microcore.moments import extremes

LOG2_PER_UNIT = {"log2": 1.0, "ln": math.log2(math.e), "log10": math.log2(10)}
LOGGED_COUNTS = {f"{base}-counts": unit for base, unit in LOG2_PER_UNIT.items()}
COUNTS = ("counts", *LOGGED_COUNTS)
SCALES = {
    "linear": "unlogged",
    "counts": "read counts",
    "log2": "base-2 logarithms",
    "ln": "natural logarithms",
    "log10": "base-10 logarithms",
    "beta": "proportions, such as methylation betas",
    **{f"{base}-counts": f"read counts as {base}(count + 1)" for base in LOG2_PER_UNIT},
}

Form = Literal["linear", "ratios", "log", "unknown"]

# So many genes and arrays, evenly spaced, show a scale as well as all do.
_MOST_GENES, _MOST_ARRAYS = 1500, 24
_LEAST_GENES = 20  # for noise to say anything
_GREATEST_LOG = 25  # 2 ** 25 is past any scanner and any gene's reads

_BASES = {
    "log2": r"log[ _(-]*(?:base[ -]?)?2(?![\d.]\d)|base[ -]2\b",
    "log10": r"log[ _(-]*(?:base[ -]?)?10(?!\d|\W*(?:of )?(?:the )?(?:p|q|fdr)\b)|base[ -]10\b",
    "ln": r"natural[ -]log|\bln\b|\blog[ _(-]*(?:base[ -]?)?e\b",
}
_SAYS_LOG = r"\blog|\b(?:gc|f)?rma\b|\bvsn\b|\bvst\b|\brlog\b|\bm[ -]values?\b"
_SAYS_ARRAY = r"plier|\bmas ?5|\bgcos\b|dchip|rma\b|\bsignal|intensit|\bcel\b|beadstudio"
_SAYS_READS = r"\breads?\b|htseq|featurecounts|\brsem\b|salmon|kallisto|raw counts?"
_SAYS_BETA = r"\bbeta|methylat|proportion"


class UnknownScaleError(InputError):
    """The values do not settle what they are, so the user has to say."""


@dataclass(frozen=True)
class Scale:
    """What values are, and a sentence that says why."""

    name: str | None  # one of `SCALES`, or None if the user has to say
    reason: str = ""
    # What was measured, which no logarithm changes: "intensity", "sequencing", "ratio" (or other
    # centred values), "z-score", "proportion" or "pcr". It is empty until the values are judged.
    kind: str = ""

    @property
    def scale(self) -> str | None:
        return self.name

    @property
    def is_relative(self) -> bool:
        """Whether the values are ratios, centred or z-scores, so that none shows a brightness."""
        return self.kind in ("ratio", "z-score")

    def settled(self) -> str:
        """The name, or an `UnknownScaleError`."""
        if self.name is None:
            raise UnknownScaleError(self.reason)
        return self.name

    def in_log2(self) -> "Scale":
        return Scale("log2", "The values are in log2 already.", self.kind)


RMA = Scale("log2", "RMA gives base-2 logarithms.", "intensity")


def judge_scale(
    values: Floats, record: str = "", samples: pd.Index | None = None, stated: str | None = None
) -> Scale:
    """What `values` are: as `stated`, as their `record` says if that fits, or as they look."""
    if stated is None:
        found = _judge(values, record, samples)
    else:
        check_choice(stated, "scale", SCALES)
        found = Scale(stated, f"The values were stated to be {SCALES[stated]}.")
    return replace(found, kind=_kind(_excerpt(values), found.name))


def _kind(cells: Floats, name: str | None) -> str:
    if name in COUNTS or name == "beta":
        return "proportion" if name == "beta" else "sequencing"
    present = cells[cells > 0] if name == "linear" else cells[~np.isnan(cells)]
    if not present.size:
        return "intensity"
    low, high = np.quantile(np.log2(present) if name == "linear" else present, [0.2, 0.8])
    return "ratio" if low < 0 < high else "intensity"


def _judge(values: Floats, processing: str, samples: pd.Index | None) -> Scale:
    least, greatest, _ = extremes(values)
    span, said = value_range(np.array([least, greatest])), processing.casefold()
    if (logged := _logged_among_unlogged(values)).any():
        return _mixed(logged, pd.RangeIndex(1, len(values) + 1) if samples is None else samples)
    cells = _excerpt(values)
    present = cells[~np.isnan(cells)]
    is_share = present.size > 0 and least >= 0 and greatest <= 1
    if is_share and (_piles_at_both_ends(present) or re.search(_SAYS_BETA, said)):
        return Scale("beta", f"The values look like {SCALES['beta']} ({span}).")
    form = apparent_scale(cells)
    if is_share and np.quantile(present, 0.99) > 0.6:
        return _ask(f"All values lie between 0 and 1 ({span}), as proportions do", "beta", "linear")
    may_be_logs = form == "unknown" and present.size and np.all(abs(present) < _GREATEST_LOG)
    if may_be_logs and (re.search(_SAYS_LOG, said) or _base_of_whole_numbers(cells)):
        form = "log"
    if form == "unknown":
        doubt = f"It can't be told whether these values are logarithms ({span})"
        return _ask(doubt, "linear", "counts", *LOG2_PER_UNIT)
    if form == "log":
        return _kind_of_logarithms(cells, said, span)
    reads = bool(least >= 0) and form == "linear" and _are_reads(cells, said)
    if reads is None:
        doubt = f"These whole numbers ({span}) could be read counts or rounded intensities"
        return _ask(doubt, "counts", "linear")
    if reads:
        return Scale("counts", f"The values look like read counts ({span}).")
    return Scale("linear", f"The values look unlogged ({span}).")


def apparent_scale(values: Floats) -> Form:
    """Whether values are logarithms, small positive ratios, or other unlogged values."""
    cells = _excerpt(values)
    present = cells[~np.isnan(cells)]
    if present.size == 0:
        return "unknown"
    low, middle, high = np.sort(present)[(np.array([0.01, 0.5, 0.99]) * present.size).astype(int)]
    if high > _GREATEST_LOG:
        if high > 100 or high > 3 * middle:
            return "linear" if np.mean(present < 0) < 0.4 else "unknown"
        return "log" if high < 45 and low > 5 else "unknown"  # as of mass spectrometry
    if low < 0:
        return "log" if low > -2 * _GREATEST_LOG else "unknown"
    if _are_whole(present):
        # Few reads are small whole numbers too, but they reach 0 and their noise is Poisson's.
        noise = _Noise.of(cells) if middle >= 3 and low > 0 else None
        return "log" if noise and (_has_floor(present) or not noise.could_be_poisson) else "unknown"
    if middle >= 3 and high < 5 * middle:
        return "log"
    growth = _growth_of_noise(cells)
    if growth < 0.4 and high > 1:
        return "log"
    # Ratios reach as many fold up as down, so they need less proof than what may be log(1 + x).
    is_even = 0 < low < middle and math.log(high / middle) > 0.8 * math.log(middle / low)
    enough = 0.5 if is_even else 0.7 if np.nanmax(values) > _GREATEST_LOG or high < 1 else 2
    if growth > enough or (np.isnan(growth) and low > 0 and 0.5 <= middle <= 1.5):
        return "ratios" if np.nanmin(values) > 0 else "linear"
    # Unlogged values that come so near to 0 would have a far longer upper tail.
    is_short = not is_even and 4 < high < 4 * np.quantile(present[present > 0], 0.75)
    return "log" if is_short and growth < 1.5 else "unknown"


def log_base(X: Any, scale: str | None, *, or_counts: bool = False) -> str:
    """The base to assume for fold changes: `scale`, or log2 unless the evidence is against it.

    With `or_counts`, it may be one of `COUNTS` too.
    """
    usable = [*LOG2_PER_UNIT, *(COUNTS if or_counts else ())]
    if scale is not None:
        return check_choice(scale, "scale", usable)
    if X.scale.name in usable:
        return X.scale.settled()
    if X.scale.name is None and apparent_scale(X.values) in ("log", "unknown"):
        return "log2"
    raise InputError(
        f"Fold changes need comparable logarithms. {X.scale.reason} Take logs with ma.log2(X) "
        'or, if they are logs already, pass scale="log2", "ln" or "log10".'
    )


def value_range(values: Floats) -> str:
    low, high, _ = extremes(values)
    ends = [f"{end:,.0f}" if abs(end) >= 100 else f"{end:.3g}" for end in (low, high)]
    return "all are missing" if np.isnan(low) else f"from {ends[0]} to {ends[1]}"


def _excerpt(values: Floats) -> Floats:
    n_samples, n_genes = values.shape
    rows, genes = math.ceil(n_samples / _MOST_ARRAYS), math.ceil(n_genes / _MOST_GENES)
    return np.ascontiguousarray(values[::rows, ::genes])


def _ask(doubt: str, *scales: str) -> Scale:
    options = ", ".join(f"--scale {scale}" for scale in scales[:-1])
    advice = f"Say what they are with {options} or --scale {scales[-1]} (in Python, scale=)."
    return Scale(None, f"{doubt}. {advice}")


def _logged_among_unlogged(values: Floats) -> Bools:
    """The arrays that are logarithms, if others plainly are not."""
    cells = np.ascontiguousarray(values[:, :: math.ceil(values.shape[1] / 250)])
    n_present = np.count_nonzero(~np.isnan(cells), axis=1)
    told = n_present >= _LEAST_GENES // 2
    ascending, rows = np.sort(cells, axis=1), np.arange(len(cells))
    places = ((n_present * q).astype(int) for q in (0.1, 0.5, 0.75, 0.95))
    low, middle, upper, high = (ascending[rows, place] for place in places)
    # A failed library has small numbers too, but whole ones.
    small = told & (high < _GREATEST_LOG) & (cells > np.floor(cells)).any(axis=1) & (high > low)
    # A shallow library keeps the long upper tail that logarithms lose.
    has_tail = (low >= 0) & (upper >= 2) & (high > 2 * upper)
    if (small & ~has_tail).any() and high[told].max() > max(_GREATEST_LOG, 6 * high[small].max()):
        return small
    marks = np.column_stack([middle, upper, high])
    if small.any() and _are_logs_of(marks, lower := small & (high < high[told].max() / 2), told):
        return lower
    m_values = small & (low < -1) & (high > 1)
    shares = told & (ascending[:, 0] >= 0) & (ascending[rows, n_present - 1] <= 1) & (high > 0.6)
    if m_values.any() and shares.any() and (m_values | shares)[told].all():
        return m_values
    centred = small & (low < 0) & (abs(middle) < 0.3)
    about_one = told & (ascending[:, 0] >= 0) & (abs(middle - 1) < 0.25) & (high > middle)
    if centred.any() and about_one.any() and (centred | about_one)[told].all():
        # Unlogged, a ratio's lower half is squeezed against 0. A mere shift would not do that.
        skew = (high - middle) - 1.3 * (middle - low)
        if skew[about_one].min() > max(0, np.median(skew[centred])) + 0.05:
            return centred
    return np.zeros(len(cells), dtype=bool)


def _are_logs_of(quantiles: Floats, lower: Bools, told: Bools) -> bool:
    """Whether the `lower` arrays' quantiles are log2(1 + x) of the others', not a multiple."""
    if not lower.any() or not (others := told & ~lower).any() or quantiles[told].min() < 0:
        return False
    logs, plain = (np.median(quantiles[arrays], axis=0) for arrays in (lower, others))
    as_logs = abs(logs - np.log2(1 + plain)).max()
    as_multiple = abs(logs - plain * logs[-1] / plain[-1]).max()
    return bool(as_logs < 0.5 and as_multiple > max(0.5, 2 * as_logs))


def _mixed(logged: Bools, samples: pd.Index) -> Scale:
    few, looks = (logged, "logged") if logged.mean() <= 0.5 else (~logged, "unlogged")
    return Scale(
        None,
        f"The arrays are not all on one scale: the values of {listed(samples[few], 12)} look "
        f"{looks}, and the others' do not. Bring them to one scale, or leave them out with "
        f"--where 'sample!={samples[few][0]}'.",
    )


def _piles_at_both_ends(shares: Floats) -> bool:
    low, middle, high = np.histogram(shares, [0, 0.3, 0.4, 0.6, 0.7, 1])[0][::2]
    return bool(shares.size >= 100 and min(low, high) / 0.3 > 1.5 * middle / 0.2)


def _kind_of_logarithms(cells: Floats, said: str, span: str) -> Scale:
    seen = _base_of_whole_numbers(cells)
    if seen or (np.nanmin(cells) == 0 and np.nanmax(cells) < 30):
        scale = f"{seen or 'log2'}-counts"
        plain = np.exp2(cells * LOGGED_COUNTS[scale]) - 1
        if seen:
            is_whole = abs(plain - plain.round()) < _slack(cells, LOGGED_COUNTS[scale])
            plain = np.where(is_whole, plain.round(), plain)
        if _are_reads(plain, said):
            return Scale(scale, f"The values look like {SCALES[scale]} ({span}).")
    if seen in ("ln", "log10"):
        return Scale(seen, f"The values are {SCALES[seen]} of whole numbers ({span}).")
    named = [base for base, words in _BASES.items() if re.search(words, said)]
    last = [base for base in named if re.search(rf"\b(?:in)?to (?:{_BASES[base]})", said)]
    base = (last or named or ["log2"])[0]
    # Records are often wrong, or speak of an earlier step.
    if base != "log2" and np.nanquantile(abs(cells), 0.99) * LOG2_PER_UNIT[base] < 20:
        return Scale(base, f"The record says that the values are {SCALES[base]} ({span}).")
    return Scale("log2", f"The values look like logarithms ({span}) and were taken as log2.")


def _base_of_whole_numbers(logs: Floats) -> str | None:
    """The base in which far more values are logarithms of whole numbers than chance explains."""
    least, greatest, _ = extremes(logs)
    tried = logs[logs > least][:: max(1, logs.size // 3000)]
    for base, unit in LOG2_PER_UNIT.items():
        if least < 0 or greatest * unit > 30:
            break
        plain, slack = np.exp2(tried * unit), _slack(tried, unit)
        telling = slack < 0.15
        whole = telling & (abs(plain - plain.round()) < slack)
        by_chance = 2 * slack[telling].sum()
        share = (whole.sum() - by_chance) / max(telling.sum() - by_chance, _LEAST_GENES)
        if share >= 0.3 and np.unique(tried[whole]).size >= 5:
            return base
    return None


def _slack(logs: Floats, unit: float) -> Floats:
    """How far the rounding of `logs` can have moved each value, unlogged."""
    decimals = next((d for d in range(5) if not (abs(logs - logs.round(d)) > 1e-7).any()), 5)
    return np.exp2(logs * unit) * unit * math.log(2) * 0.51 * 10.0**-decimals


def _are_reads(cells: Floats, said: str) -> bool | None:
    """Whether unlogged values count reads; None if that can't be told and matters."""
    present = cells[~np.isnan(cells)]
    above = present[present > present.min()]
    if above.size == 0 or _has_floor(present) or present.size < 0.99 * cells.size:
        return False  # a gene without reads is 0, not missing and not at a floor
    has_zeros = np.mean(present == 0) > 0.001
    is_whole = _are_whole(present)
    # Expected counts are whole wherever no read is shared between genes.
    often_whole = np.mean(above[above <= np.median(above)] % 1 == 0) > 0.25
    says_reads, says_array = (bool(re.search(words, said)) for words in (_SAYS_READS, _SAYS_ARRAY))
    if says_array and not says_reads:
        return False
    noise = _Noise.of(cells)
    if noise is None:
        return bool(is_whole and has_zeros)
    if not noise.could_be_poisson:
        return False
    # Where reads run out, ones lie beside the zeros. Intensities cut off at 0 have hardly any.
    expressed = cells[:, (cells > 0).any(axis=0)]
    runs_out = bool(has_zeros and np.sum(expressed.round() == 1) >= 0.03 * np.sum(expressed == 0))
    follows_depth = noise.is_poisson and noise.depth > 0.05
    if not often_whole:
        is_uneven = noise.depth > 0.15 and not _has_background(present)
        return (follows_depth and runs_out) or (is_uneven and (noise.is_poisson or runs_out))
    if says_reads:
        return True
    if noise.is_scaled or _has_background(present):
        return False
    if runs_out or follows_depth:
        return True
    return None if noise.depth > 0.15 else False


def _are_whole(present: Floats) -> bool:
    return bool((present == np.rint(present)).all())


def _has_floor(present: Floats) -> bool:
    least = present.min()
    return bool(least > 0 and present.size > 100 and np.mean(present == least) > 0.02)


def _has_background(present: Floats) -> bool:
    """Whether the lower half of the values crowds above a scanner's background."""
    low, middle, high = np.quantile(present, [0.01, 0.5, 0.99])
    return bool(low > 0 and (middle / low) ** 3 < high / middle)


@dataclass(frozen=True)
class _Noise:
    """How far unlogged values behave as reads do."""

    depth: float  # the SD of the samples' log levels, if their totals follow them, else 0
    is_scaled: bool  # the samples are level although their totals are not
    could_be_poisson: bool  # counting alone gives a variance as great as the mean
    is_poisson: bool  # and faint genes are noisier than bright ones by about that much

    @classmethod
    def of(cls, cells: Floats) -> "_Noise | None":
        cells = cells[(cells > 0).any(axis=1)]
        cells = cells[:, ~np.isnan(cells).any(axis=0) & (cells.sum(axis=0) >= len(cells))]
        seen = cells[:, (cells > 0).all(axis=0)]
        if len(cells) < 2 or seen.shape[1] < _LEAST_GENES:
            return None
        logs = np.log(seen)
        levels = np.median(logs - logs.mean(axis=0), axis=1)
        totals = np.log(cells.sum(axis=1))
        follows = np.std(levels - totals) < 0.99 * np.std(levels)  # equal totals follow nothing
        depths = np.exp(levels)[:, None]
        means = cells.sum(axis=0) / depths.sum()
        # Pearson's dispersion, scaled so that its median is 1 for Poisson counts.
        degrees = len(cells) - 1
        dispersion = ((cells - depths * means) ** 2 / depths).sum(axis=0) / (means * degrees)
        dispersion /= (1 - 2 / (9 * degrees)) ** 3
        order = np.argsort(means)
        faint, bright = order[: max(10, len(order) // 8)], order[len(order) // 2 :]
        at_faint = np.median(dispersion[faint])
        biological = np.median(dispersion[bright] / means[bright])
        counting = at_faint - biological * np.median(means[faint])
        least = max(0, 1 - 2.33 * math.sqrt(2 / (9 * degrees))) ** 3  # about Poisson's lowest 1%
        return cls(
            depth=float(np.std(levels)) if follows else 0.0,
            is_scaled=bool(np.std(levels) < 0.015 and np.std(totals) > 0.1),
            could_be_poisson=bool(at_faint > 0.65 and np.mean(dispersion[faint] < least) < 0.15),
            is_poisson=bool(at_faint < 4 and counting > 0.3),
        )


def _growth_of_noise(cells: Floats) -> float:
    """The power of its mean that a bright gene's spread follows: 1 if unlogged, 0 for logs."""
    present = ~np.isnan(cells)
    usable = present.sum(axis=0) >= 2
    if usable.sum() < _LEAST_GENES:
        return math.nan
    means, spreads = np.nanmean(cells[:, usable], axis=0), np.nanstd(cells[:, usable], axis=0)
    chosen = (spreads > 1e-9 * abs(means)) & (means > 0)
    if chosen.sum() < _LEAST_GENES:
        return math.nan
    if np.sum(chosen & (means > 1)) >= 4 * _LEAST_GENES:
        chosen &= means > 1  # below that, log(1 + x) is no logarithm yet
    means, spreads = means[chosen], spreads[chosen]
    # Lower quartiles, since the genes that truly change are often the brightest.
    lower, upper = np.array_split(np.argsort(means)[len(means) // 3 :], 2)
    rise, growth = (
        math.log(np.quantile(measure[upper], 0.25) / np.quantile(measure[lower], 0.25))
        for measure in (means, spreads)
    )
    return growth / rise if rise > 0.25 else math.nan  # else the genes are too alike to tell
