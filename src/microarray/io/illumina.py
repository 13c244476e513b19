"""Illumina's expression BeadChips: unnormalised signals to log2 by neqc (Shi et al. 2010)."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, listed, note
from microarray.core.scale import Scale
from microarray.io.archives import Kind
from microarray.io.normexp import Normexp, check_range, log_quantiles
from microarray.io.options import Found, Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.numbers import is_number
from microarray.io.table.rows import Rows, padded
from microarray.io.text import Text

_OFFSET, _LEAST_ALPHA = 16, 10  # as in limma
_LEAST_NEGATIVES = 20  # a chip has 700 or more
_SIGNAL, _DETECTION = "avg.?signal", r"detection|p[-_. ]?val"
_IS_PROFILE = re.compile(rf"{_SIGNAL}|detection.?pval|detection(?s:.*)\bILMN_\d", re.IGNORECASE)
_IS_NORMALISED = re.compile(r"^\W*Normalization\W+(?!none)\w", re.IGNORECASE | re.MULTILINE)

NEQC = Scale("log2", "neqc gives base-2 logarithms.", "intensity")
IDAT_ADVICE = (
    "Illumina's IDAT files are not read. In GenomeStudio, export the Sample Probe Profile with "
    "AVG_Signal and Detection Pval, without normalisation or background subtraction, and give "
    "that. On GEO it is the series' supplementary file …_non-normalized.txt.gz."
)
IDATS = Kind("idat", lambda start: start.startswith(b"IDAT") and b"\0" in start[:12])
PROFILES = Kind("profile", lambda start: bool(_IS_PROFILE.search(_as_text(start))))
CONTROLS = Kind("profile", lambda start: bool(re.search(_SIGNAL, _as_text(start), re.IGNORECASE)))


def _as_text(start: bytes) -> str:
    return start.replace(b"\0", b"").decode("latin-1")


def with_detection(found: Found, text: Text, options: Options) -> Found:
    """`found` with its detection p-values, if it is an Illumina table of unnormalised signals."""
    start = "\n".join(islice(text.lines(), 30))
    is_stated = options.transposed or options.quantitation or options.own_samples
    has_p_values = found.genes[0].startswith("ILMN_") and re.search(_DETECTION, start, re.I)
    if is_stated or not (has_p_values or _IS_PROFILE.search(start)) or _IS_NORMALISED.search(start):
        return found
    is_methylation = re.search("avg.?beta", start, re.I) or re.match(r"cg\d{8}", found.genes[0])
    if is_methylation or len(found.genes) <= _LEAST_NEGATIVES or not _are_unlogged(found):
        return found
    if found.genes.count("NEGATIVE") > len(found.genes) / 2:  # a control profile
        return found
    rows = Rows(text, options.separator)
    head, empty = rows.head(40), replace(found, detection=np.empty((0, 0)))
    for place, row in enumerate(head[:-1]):
        header, below = row.cells(), padded(head[place + 1].cells(), len(row.cells()) + 1)
        columns = [i for i, title in enumerate(header) if i and re.search(_DETECTION, title, re.I)]
        if len(columns) == len(found.samples) and any(is_number(below[i]) for i in columns):
            break
    else:
        return empty
    for _ in range(place + 1):
        rows.take("its header")
    if len(head[place + 1].cells()) == len(header) + 1:  # R gives the row names no title
        header, columns = ["", *header], [i + 1 for i in columns]
    advice = " With --format table, the signals are read as they are."
    detection = read_body(
        rows, TableColumns(header, columns, [0], advice), options, ("```",)
    ).values
    return replace(found, detection=detection) if detection.shape == found.values.shape else empty


def _are_unlogged(found: Found) -> bool:
    return bool((found.values > 100).any())


def _negative_rows(found: Found) -> list[int]:
    """Those of a control profile's negative probes."""
    names = zip(found.genes, *(cells for _, cells in found.gene_columns), strict=True)
    return [row for row, cells in enumerate(names) if "NEGATIVE" in " ".join(cells).upper()]


def neqc(found: Found, controls: Found | None) -> tuple[Found, str]:
    """The normalised signals and a sentence for the methods; `found` and "" if that can't be."""
    check_range(signals := found.values.T)
    if controls is None:
        assert found.detection is not None
        inferred = [_inferred(*pair) for pair in zip(signals, found.detection.T, strict=False)]
        noises = [noise for noise in inferred if noise]
        if len(noises) < len(signals):
            note(
                "The signals were not corrected for background: that needs the Control Probe "
                "Profile as --platform, or detection p-values that follow each array's signals."
            )
            return found, ""
        arrays, source = signals.copy(), "as inferred from the detection p-values"
    else:
        if not _are_unlogged(found):
            raise InputError(
                "The signals look like logarithms, so they can't be corrected for background. "
                "Give the unnormalised signals, or leave out the control profile."
            )
        if lacking := [name for name in found.samples if name not in controls.samples]:
            raise InputError(f"The control profile lacks the samples {listed(lacking)}.")
        own = controls.values[:, [controls.samples.index(name) for name in found.samples]]
        check_range(own)
        negatives = own[_negative_rows(controls)].T
        if (~np.isnan(negatives)).sum(axis=1).min() < _LEAST_NEGATIVES:
            raise InputError(
                f"The control profile has fewer than {_LEAST_NEGATIVES} negative probes. Export "
                "the Control Probe Profile, not the Control Gene Profile."
            )
        noises = [(np.nanmean(array), np.nanstd(array, ddof=1)) for array in negatives]
        arrays, source = np.vstack([found.values, own]).T.copy(), "from the control profile"
    for name, array, regular, (mu, sd) in zip(found.samples, arrays, signals, noises, strict=True):
        if not sd > 0 or np.isnan(regular).all():
            raise InputError(f"Sample {name!r} has no signals, or negative probes that don't vary.")
        alpha = max(np.nanmean(regular) - mu, _LEAST_ALPHA)
        array[:] = Normexp(mu, sd, alpha).signal(array) + _OFFSET
    values = np.ascontiguousarray(log_quantiles(arrays).T[: len(found.genes)])
    return replace(found, values=values, processing="neqc, log2"), (
        f"The signals were corrected for background by normexp with the negative controls, "
        f"{source}, and an offset of {_OFFSET}, then quantile-normalised and log2-transformed "
        "(neqc; Shi et al. 2010)."
    )


def _inferred(signals: Floats, detection: Floats) -> tuple[float, float] | None:
    """The negative probes' mean and SD, if the p-values are those of these signals.

    A detection p-value is the share of negative probes above the signal. So wherever it steps,
    negative probes lie between two signals, in proportion to the step.
    """
    is_known = ~np.isnan(signals + detection)
    signals, detection = signals[is_known], detection[is_known]
    if not len(signals) or detection.min() < 0 or detection.max() > 1:
        return None
    is_p_value = detection[signals.argmax()] < detection[signals.argmin()]
    below = 1 - detection if is_p_value else detection
    shares, level = np.unique(below, return_inverse=True)
    lowest, highest = np.full(len(shares), np.inf), np.full(len(shares), -np.inf)
    np.minimum.at(lowest, level, signals)
    np.maximum.at(highest, level, signals)
    if len(shares) <= _LEAST_NEGATIVES:
        return None
    ranks = np.argsort(np.argsort(lowest))
    if np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] < 0.99:
        return None
    places, counts = (highest[:-1] + lowest[1:]) / 2, np.diff(shares) / np.diff(shares).min()
    mean = np.average(places, weights=counts)
    return mean, np.sqrt(counts @ (places - mean) ** 2 / (counts.sum() - 1))
