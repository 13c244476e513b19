"""What a matrix's values are: one decision, from their record and a few facts of the values."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, listed
from microarray.core.options import check_choice
from microcore.moments import extremes

_BASES = {"log2": 1.0, "ln": math.log2(math.e), "log10": math.log2(10)}
# Each cycle of PCR doubles the product. Z-scores have no base, and are left as they are.
LOG2_PER_UNIT = {**_BASES, "ct": -1.0, "z-score": 1.0}
LOGGED_COUNTS = {f"{base}-counts": unit for base, unit in _BASES.items()}
COUNTS = ("counts", *LOGGED_COUNTS)
SCALES = {
    "linear": "unlogged",
    "counts": "read counts",
    "log2": "base-2 logarithms",
    "ln": "natural logarithms",
    "log10": "base-10 logarithms",
    "z-score": "z-scores, so differences are in standard deviations and are not fold changes",
    "ct": "Ct values, where a lower Ct is more expression",
    "beta": "proportions, such as methylation betas",
    **{f"{base}-counts": f"read counts as {base}(count + 1)" for base in _BASES},
}

_GREATEST_LOG = 25  # 2 ** 25 is past any scanner and any gene's reads
_CYCLES = 18, 45  # the range of a median Ct, and of log2 intensities in mass spectrometry
_MOST_ASSAYS = 1200  # the largest qPCR panels, of all microRNAs, have fewer
_LEAST_GENES = 20  # fewer show no distribution

# What a record may state. Records are often wrong, so each counts only where the values fit it.
_STATED = {
    "log2": r"log[ _(-]*(?:base[ -]?)?2(?![\d.]\d)|base[ -]2\b",
    "log10": r"log[ _(-]*(?:base[ -]?)?10(?!\d|\W*(?:of )?(?:the )?(?:p|q|fdr)\b)|base[ -]10\b",
    "ln": r"natural[ -]log|\bln\b|\blog[ _(-]*(?:base[ -]?)?e\b",
    "log": r"\blog|\b(?:gc|f)?rma\b|\bvsn\b|\bvst\b|\brlog\b|\bm[ -]values?\b",
    "z-score": r"\bz[ -]?(?:scor|transform|normali)",
    "ct": r"(?:\b|delta|δ|\bdd?)c[tq]s?\b|threshold cycle|cycle threshold|quantification cycle",
    "beta": r"\bbeta|methylat|proportion",
    "array": r"plier|\bmas ?5|\bgcos\b|dchip|rma\b|\bsignal|intensit|\bcel\b|beadstudio|lfq",
    "reads": r"\breads\b|r(?:ead|aw).count|htseq|featurecount|\brsem|salmon|kallisto|deseq|edger",
    "per million": r"(?<![a-z])(?:[tcr]pm|[fr]pkm)s?(?![a-z])|per million|normali.ed.count",
}

Form = Literal["linear", "log", "unknown"]


class UnknownScaleError(InputError):
    """The values do not settle what they are, so the user has to say."""


@dataclass(frozen=True)
class Scale:
    """What values are, and a sentence that says why."""

    name: str | None  # one of `SCALES`, or None if the user has to say
    reason: str = ""
    # What was measured, which no logarithm changes: "intensity", "sequencing", "ratio" (or other
    # centred values), "z-score", "proportion", "pcr"; "voom" for weighted counts, and "mixed"
    # for arrays on different scales. It is empty until the values are judged.
    kind: str = ""

    @property
    def is_relative(self) -> bool:
        """Whether the values are ratios, centred or z-scores, so that none shows a brightness."""
        return self.kind in ("ratio", "z-score")

    @property
    def needs_trend(self) -> bool:
        """Whether faint genes have the noise of counting, but there are no counts for voom."""
        return self.kind == "sequencing" and self.name not in COUNTS

    def settled(self, implied: str | None = None) -> str:
        """The name, or an `UnknownScaleError`.

        A call may have `implied` the scale, which settles a doubt unless a sign depends on it.
        """
        if name := self.name or (self.kind not in ("pcr", "mixed") and implied):
            return name
        raise UnknownScaleError(self.reason)

    def log_base(self, *, or_counts: bool = False) -> str:
        """The name, for a function whose fold changes need logarithms."""
        name = self.settled("log2")
        if LOG2_PER_UNIT.get(name, 0) > 0 or (or_counts and name in COUNTS):
            return name
        raise InputError(
            f"Fold changes need logarithms of expression. {self.reason} Convert them with "
            'ma.log2(X) or, if they are logs already, pass scale="log2", "ln" or "log10".'
        )

    def in_log2(self) -> "Scale":
        said = SCALES["z-score"] if self.kind == "z-score" else "in log2 already"
        return Scale("log2", f"The values are {said}.", self.kind)


RMA = Scale("log2", "RMA gives base-2 logarithms.", "intensity")


def judge_scale(
    values: Floats, record: str = "", samples: pd.Index | None = None, stated: str | None = None
) -> Scale:
    """What `values` are: as `stated`, as their `record` says if that fits, or as they look."""
    said = {unit for unit, words in _STATED.items() if re.search(words, record.casefold())}
    if stated is not None:
        name = check_choice(stated, "scale", SCALES)
        found = Scale(name, f"The values were stated to be {SCALES[name]}.")
    elif (logged := _logged_among_unlogged(values)).any():
        return _mixed(logged, pd.RangeIndex(1, len(values) + 1) if samples is None else samples)
    else:
        found = _judge(values, said, record.casefold())
    return replace(found, kind=found.kind or _kind(values, found.name or "log2", said))


def apparent_scale(values: Floats) -> Form:
    """What the range alone shows, which a single sample or a few genes can show too."""
    present = _present(_excerpt(values))
    if present.size == 0:
        return "unknown"
    low, middle, high = np.quantile(present, [0.01, 0.5, 0.99], method="higher")
    # Logarithms past the usual limit, as of mass spectrometry, are still narrow and under 100.
    if high > _GREATEST_LOG and (high > 100 or high > 3 * middle):
        return "linear" if np.mean(present < 0) < 0.4 else "unknown"  # else they were centred
    # Unlogged values have a long upper tail. Small whole numbers may be few reads.
    is_narrow = middle >= 3 and high < 5 * middle and (present % 1).any()
    return "log" if (low < 0 or is_narrow) and max(high, -low) <= _CYCLES[1] else "unknown"


def value_range(values: Floats) -> str:
    low, high, _ = extremes(values)
    ends = [f"{end:,.0f}" if abs(end) >= 100 else f"{end:.3g}" for end in (low, high)]
    return "all are missing" if np.isnan(low) else f"from {ends[0]} to {ends[1]}"


def _judge(values: Floats, said: set[str], record: str) -> Scale:
    cells, (least, greatest, _) = _excerpt(values), extremes(values)
    present, span = _present(cells), value_range(np.array([least, greatest]))

    def taken_for(name: str, verb: str = "look like") -> Scale:
        return Scale(name, f"The values ({span}) {verb} {SCALES[name]}.")

    if present.size and least >= 0 and greatest <= 1:
        low, middle, high = np.histogram(present, [0, 0.3, 0.7, 1])[0] / present.size
        if "beta" in said or (present.size >= 100 and min(low, high) > max(0.05, middle)):
            return taken_for("beta")  # most sites are methylated or not, and few are between
        if low < 0.9:  # quantities relative to a bright gene are nearly all small
            return _ask(f"All values ({span}) could be proportions", "beta linear")
    form = apparent_scale(cells)
    if form == "unknown" and least >= 0 and (present % 1).any():
        is_logged = "log" in said or _base_of_whole_numbers(cells)
        form = "log" if is_logged and greatest < _GREATEST_LOG else _by_tail(present, greatest)
    if form == "linear":
        is_counts = least >= 0 and not _sum_to_a_million(values, 0.01) and _are_counts(cells, said)
        return taken_for("counts") if is_counts else taken_for("linear", "look")

    are_cycles = present.size > 0 and _CYCLES[0] < np.median(present) < _CYCLES[1]
    if are_cycles and "ct" in said and not re.search(r"\d ?[-−–] ?c[tq]", record):  # 40 − Ct
        return taken_for("ct", "are, by their record,")
    # ΔCt is published with either sign, and only a record tells Ct from a few proteins.
    may_be_ct = "ct" in said or (are_cycles and not said & {"log", "array"})
    if may_be_ct and _LEAST_GENES <= values.shape[1] < _MOST_ASSAYS:
        doubt = f"These values ({span}) may be Ct or ΔCt, where lower is more expression"
        return replace(_ask(doubt, "ct log2 linear"), kind="pcr")
    if form == "unknown":
        doubt = f"It is unclear whether these values are logarithms ({span})"
        return _ask(doubt, "linear counts log2 ln log10")
    if least < 0 and ("z-score" in said or _are_standardised(values)):
        return taken_for("z-score", "are")
    seen = _base_of_whole_numbers(cells)
    if least == 0 and greatest < _GREATEST_LOG:
        unit = _BASES[seen or "log2"]
        plain = np.exp2(cells * unit) - 1
        is_whole = bool(seen) & (abs(plain - plain.round()) < _slack(cells, unit))
        if _are_counts(np.where(is_whole, plain.round(), plain), said):
            return taken_for(f"{seen or 'log2'}-counts")
    named = [base for base in _BASES if base in said]
    converted = [base for base in named if re.search(rf"\b(?:in)?to (?:{_STATED[base]})", record)]
    base = seen or (converted or named or ["log2"])[0]
    if base != "log2" and np.quantile(abs(present), 0.99) * _BASES[base] < 20:  # a scanner's bits
        return taken_for(base, "look like" if seen else "are, by their record,")
    return Scale("log2", f"The values ({span}) look like logarithms, and were taken as log2.")


def _kind(values: Floats, name: str, said: set[str]) -> str:
    kinds = {"beta": "proportion", "ct": "pcr", "z-score": "z-score"}
    if name in COUNTS or name in kinds:
        return kinds.get(name, "sequencing")
    if not (present := _present(_excerpt(values))).size:
        return "intensity"

    def unlogged(cells: Floats) -> Floats:
        return cells if name == "linear" else np.exp2((cells * _BASES[name]).clip(max=64))

    least, low, high = unlogged(np.quantile(present, [0, 0.2, 0.8]))
    if least < low < 1 < high < 16 * low:  # about 1, where genes' abundances differ far more
        return "ratio"
    # Only reads run out: many genes are at 0, or at the pseudocount of a logarithm.
    runs_out = np.mean(present == present.min()) > max(0.002, 2 / present.size)
    # Filtering and TMM move the totals of CPM by up to a fifth. A trend needs about 100 genes.
    looks_so = 0 <= least <= 2 and (runs_out or _sum_to_a_million(unlogged(values[:3]), 0.2))
    is_read = said & {"reads", "per million"} or (looks_so and values.shape[1] >= 100)
    return "sequencing" if is_read and "array" not in said else "intensity"


def _are_counts(cells: Floats, said: set[str]) -> bool:
    """Whole numbers are, if they run out at 0 or if the libraries differ in depth."""
    if not (cells := cells[(cells > 0).any(axis=1)]).size:  # an empty library says nothing
        return False
    present, expressed = _present(cells), cells[:, (cells > 0).any(axis=0)]
    above, n_least = present[present > present.min()], np.sum(expressed == present.min())
    # Ones lie beside the zeros of counts. Intensities that were cut off at 0 have hardly any.
    runs_out = present.min() == 0 and np.sum(expressed.round() == 1) >= 0.03 * n_least
    has_floor = n_least > max(2, 0.02 * present.size) and not runs_out  # more ties than chance
    has_gaps = present.size < 0.99 * cells.size  # a gene without reads is 0, not missing
    if not above.size or has_floor or has_gaps or said & {"array", "reads"} == {"array"}:
        return False
    depth, seen = 0.0, cells[:, (cells > 0).all(axis=0)]
    if seen.shape[1] >= _LEAST_GENES:
        levels = np.median(np.log(seen) - np.log(seen).mean(axis=0), axis=1)
        depth = min(np.std(levels), np.std(np.log(np.nansum(cells, axis=1))))
    # Expected counts are whole wherever no read is shared between genes.
    if np.mean(above[above <= np.median(above)] % 1 == 0) > 0.25:
        return bool(runs_out or depth > 0.02 or "reads" in said)  # scaled arrays differ by less
    # No normalised table has totals as unequal as this, and FPKM are smaller.
    return bool(runs_out and depth > 0.3 and np.median(above) > 10 and "per million" not in said)


def _sum_to_a_million(values: Floats, within: float) -> bool:
    return bool((abs(np.sum(values, axis=1, where=~np.isnan(values)) / 1e6 - 1) < within).all())


def _are_standardised(values: Floats) -> bool:
    """Whether each sample, or each gene, has a mean of 0 and a variance of 1, but for rounding."""
    for rows in values[:_LEAST_GENES], values.T[:_LEAST_GENES]:
        n, total = np.sum(~np.isnan(rows), axis=1), np.nansum(rows, axis=1)
        excess = abs(np.nansum(rows**2, axis=1) - (n - 0.5)) - 0.5  # divided by n, or by n − 1
        if np.mean(np.maximum(abs(total), excess) < 0.005 * n) > 0.9:
            return True
    return False


def _by_tail(present: Floats, greatest: float) -> Form:
    """Of small positive values: unlogged ones have a long upper tail, which logarithms lose."""
    low, middle, high = np.quantile(present, [0.01, 0.5, 0.99])
    tail = high / np.quantile(present[present > 0], 0.75)  # under 4 in logs, but for sparse ones
    if tail > 10 or (tail > 4 and not 1 < greatest < _GREATEST_LOG):
        return "linear"
    if low > 0 and 0.5 <= middle <= 2:  # ratios, unless logarithms could have this range
        is_about_one = high < 4 and 3 / 4 < middle < 4 / 3  # log10 intensities lie higher
        return "linear" if is_about_one or greatest > _GREATEST_LOG else "unknown"
    return "log" if 4 < high < _GREATEST_LOG and tail <= 4 else "unknown"


def _base_of_whole_numbers(logs: Floats) -> str | None:
    """The base in which far more values are logarithms of whole numbers than chance explains."""
    least, greatest, _ = extremes(logs)
    tried = logs[logs > least][:: 1 + logs.size // 3000]
    for base, unit in _BASES.items():
        if least < 0 or greatest * unit > _GREATEST_LOG:
            break
        plain, slack = np.exp2(tried * unit), _slack(tried, unit)
        telling = slack < 0.15  # large numbers are lost in the rounding of their logarithms
        whole, by_chance = telling & (abs(plain - plain.round()) < slack), 2 * slack[telling].sum()
        share = (whole.sum() - by_chance) / max(telling.sum() - by_chance, _LEAST_GENES)
        # A quarter, as of expected counts; and not just a few values that recur.
        if share > 0.25 and np.unique(plain[whole].round()).size >= 5:
            return base
    return None


def _slack(logs: Floats, unit: float) -> Floats:
    """How far the rounding of `logs` can have moved each value, unlogged."""
    decimals = next((d for d in range(5) if not (abs(logs - logs.round(d)) > 1e-7).any()), 5)
    return np.exp2(logs * unit) * unit * math.log(2) * 0.51 * 10.0**-decimals


def _logged_among_unlogged(values: Floats) -> Bools:
    """The arrays that are logarithms, if others plainly are not."""
    cells = np.sort(values[:, :: math.ceil(values.shape[1] / 250)], axis=1)
    n_present = np.count_nonzero(~np.isnan(cells), axis=1)
    places = (n_present[:, None] * [0, 0.25, 0.75, 0.95]).astype(int)
    marks = np.take_along_axis(cells, places, axis=1).T
    least, low, upper, high = np.where(n_present >= _LEAST_GENES // 2, marks, np.nan)
    # A failed library has small numbers too, but whole ones, and a dim one keeps its long tail.
    small, top = (high < _GREATEST_LOG) & (cells % 1 > 0).any(axis=1), np.fmax.reduce(high)
    # The logarithm of 30 is a sixth of it, and that of 10 a third.
    is_far = (top > np.maximum(_GREATEST_LOG, 6 * high)) & (high < 2 * np.maximum(upper, 2))
    if (small & (is_far | (top > np.maximum(10, 3 * high)) & (high < 2 * upper))).any():
        return small & (high < top / 2)
    # Log ratios beside ratios, or M-values beside betas.
    signed, positive = small & (low < 0), (least >= 0) & (low < 1) & (high > 0.6)
    return signed & (positive.any() and (signed | positive).all())


def _mixed(logged: Bools, samples: pd.Index) -> Scale:
    few, looks = (logged, "logged") if logged.mean() <= 0.5 else (~logged, "unlogged")
    reason = (
        f"The arrays are not all on one scale: the values of {listed(samples[few], 12)} look "
        f"{looks}, and the others' do not. Bring them to one scale, or leave them out with "
        f"--where 'sample!={samples[few][0]}'."
    )
    return Scale(None, reason, "mixed")


def _ask(doubt: str, scales: str) -> Scale:
    *options, last = (f"--scale {scale}" for scale in scales.split())
    advice = f"Say what they are with {', '.join(options)} or {last} (in Python, scale=)."
    return Scale(None, f"{doubt}. {advice}")


def _excerpt(values: Floats) -> Floats:
    """At most 24 arrays and 1,500 genes, evenly spaced, which show a scale as well as all do."""
    n_samples, n_genes = values.shape
    return np.ascontiguousarray(values[:: math.ceil(n_samples / 24), :: math.ceil(n_genes / 1500)])


def _present(cells: Floats) -> Floats:
    return cells[~np.isnan(cells)]
