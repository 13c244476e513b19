"""Two-colour arrays on which test and reference changed places.

Such an array's log ratio has the other sign, unless the submitter has already turned it. The record
may say which, and so may the values: arrays of the same materials go against each other if only
some are upside down. Records can be careless and the dyes' own bias can mislead, so where the two
disagree, the user is asked.
"""

import re

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, listed, note
from microarray.io.options import Found

Materials = list[tuple[str, str]]
"""What was in each array's two channels."""

TEST_DYE = "test_dye"  # a sample column: the dye of what the other columns describe
_TURN, _KEEP = "Dye swaps were not yet inverted.", "Dye swaps were already inverted."
_REFERENCE = (
    r"ref|pool|universal|common|control|ctrl|untreated|unstimulated|mock|vehicle|normal|wild|"
    r"\bwt\b|\bnone\b"
)
_CHANNEL = r"(ch(?:annel)?[ _]?[12]|cy[ -]?[35]|red|green|635|532)"
_OVER = r"\s*(?:/|:|over|to|vs\.?|divided by)\s*"
_BY_CHANNEL = re.compile(rf"(?<![a-z]){_CHANNEL}[\w ]{{0,20}}?{_OVER}[a-z]?{_CHANNEL}", re.I)
_BY_MATERIAL = re.compile(rf"\w(\s*/\s*| over |-to-)(?:{_REFERENCE})", re.I)
_TURNED = re.compile(r"(swap|flip|revers)[^.;]*(invert|negated|multiplied|changed sign)", re.I)
_RED = re.compile(r"cy[ -]?5|red|6[345]\d", re.I)
_GREEN = re.compile(r"cy[ -]?3|green|5[345]\d", re.I)
# A correlation between arrays that says which way up they are.
_PLAIN = 0.3
_MOST_GENES_ASKED = 20_000


def statement(option: str | None) -> str:
    """What the option ``dye_swaps`` adds to a record's own account of its values."""
    if isinstance(option, str) and option.startswith("over "):
        return f"{_KEEP} They are {option}."
    if option not in (None, "turn", "keep"):
        raise InputError(f"dye_swaps must be one of 'turn', 'keep', 'over NAME', not {option!r}.")
    return {"turn": _TURN, "keep": _KEEP}.get(option or "", "")


def reference_first(materials: Materials, processing: str) -> Bools:
    """Whether each array's reference is the first of its two materials."""
    pairs = [(first.casefold(), second.casefold()) for first, second in materials]
    counts = pd.Series([name for pair in pairs for name in set(pair)]).value_counts().to_dict()
    seen_first = {name: i for i, name in enumerate(dict.fromkeys(n for p in pairs for n in p))}

    merits = {
        name: (counts[name] == len(pairs), _is_below(name, processing), _is_reference(name), order)
        for name, order in seen_first.items()
    }
    if max(counts.values()) == len(pairs) or any(pair[::-1] in pairs for pair in pairs):
        return np.array([merits[first] > merits[second] for first, second in pairs])
    # Each array has a reference of its own, such as the patient's normal tissue.
    named = np.array([[_is_reference(name) for name in pair] for pair in pairs])
    is_clear = bool((named[:, 0] != named[:, 1]).all())
    return np.asarray(named[:, 0] & is_clear)


def turned(
    found: Found, materials: Materials, first_dyes: list[str]
) -> tuple[Floats, Bools] | None:
    """The values as test over reference, and which arrays have their reference first.

    None if the arrays have no swaps.
    """
    values, processing = found.values, found.processing
    swapped = reference_first(materials, processing)
    red_first = np.array([bool(_RED.search(dye)) for dye in first_dyes])
    # For each way of taking the ratio, the arrays that have their reference on top.
    are_known = all(_RED.search(dye) or _GREEN.search(dye) for dye in first_dyes)
    by_dye = swapped == red_first if are_known else swapped
    stated = None
    if ratio := _BY_CHANNEL.search(processing):
        top = ratio[1].lower()
        is_channel = top.startswith("ch")
        is_usual = top.endswith("1") if is_channel else bool(_RED.search(top))
        stated = (swapped if is_channel else by_dye) == is_usual
    splits = [s for s in (stated, by_dye, swapped) if s is not None and s.any() and not s.all()]
    logs = _log_ratios(values[:: len(values) // _MOST_GENES_ASKED + 1])
    if not splits or logs is None:
        return None
    suspects, names = splits[0], listed(np.array(found.samples)[splits[0]])
    are_in_order = swapped.all() or not swapped.any()
    witnesses = set()
    if _TURN in processing or _KEEP in processing:
        witnesses.add(_TURN in processing)
    else:
        by_material = bool(_BY_MATERIAL.search(processing))
        if by_material != (stated is not None) and not _TURNED.search(processing):
            witnesses.add(suspects is stated)
        if abs(correlation := _correlation(logs, materials, suspects)) >= _PLAIN:
            witnesses.add(correlation < 0)
        if not witnesses and are_in_order:  # GEO asks for test over reference
            witnesses.add(False)
    if len(witnesses) != 1:
        raise InputError(
            f"The arrays {names} are dye swaps, and the record and the "
            "values don't show whether their ratios have been inverted to match the others. "
            "Pass --dye-swaps turn or --dye-swaps keep (in Python, dye_swaps=)."
        )
    if witnesses.pop():
        note(
            f"The arrays {names} are dye swaps. Their ratios were inverted, so that every array is "
            "test over reference."
        )
        return np.where(suspects, to_power(values, -1), values), swapped
    if not are_in_order and len({frozenset(pair) for pair in materials}) == 1:
        _check_direction(*materials[0], processing)
    return values, swapped


def is_green(dye: str) -> bool:
    if not (_RED.search(dye) or _GREEN.search(dye)):
        raise InputError(f"The label {dye!r} is neither Cy3 nor Cy5. Give a targets file.")
    return not _RED.search(dye)


def to_power(ratios: Floats, power: Floats | int) -> Floats:
    """Of ratios, or of their logarithms."""
    return ratios * power if _are_logs(ratios) else np.where(ratios > 0, ratios, np.nan) ** power


def _check_direction(first: str, second: str, processing: str) -> None:
    """Ratios of two materials that have been turned to agree could all be either way up."""
    is_usual = _is_reference(second) and not _is_reference(first)
    if not (is_usual or _is_below(first, processing) or _is_below(second, processing)):
        raise InputError(
            f"The dye swaps of {first!r} and {second!r} all have one orientation, but the record "
            f"does not say which. Pass --dye-swaps {'over ' + first!r} or {'over ' + second!r} (in "
            "Python, dye_swaps=)."
        )


def _is_reference(material: str) -> bool:
    return re.search(_REFERENCE, material.casefold()) is not None


def _is_below(material: str, processing: str) -> bool:
    """Whether the ratios are said to be divided by it. The user's statement comes last."""
    said = processing.rpartition(f"{_KEEP} They are")[2]
    return re.search(rf"(/ ?| over ){re.escape(material)}(?![\w-])", said, re.I) is not None


def _are_logs(values: Floats) -> bool:
    return bool(np.count_nonzero(values < 0) > 0.05 * np.count_nonzero(values > 0))


def _log_ratios(values: Floats) -> Floats | None:
    """None if the values are one channel's intensities, which a swap does not turn."""
    if _are_logs(values):
        return values
    positive = values[values > 0]
    if not len(positive) or not 1 / 3 < np.median(positive) < 3:
        return None
    return np.log2(np.where(values > 0, values, np.nan))


def _correlation(logs: Floats, materials: Materials, suspects: Bools) -> float:
    """The mean between `suspects` and the other arrays: those of the same materials, if any are."""
    known = ~np.isnan(logs)
    means = np.nansum(logs, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, logs - means, 0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    kinds = pd.factorize(pd.Series([frozenset(pair) for pair in materials]))[0]
    alike = kinds[suspects, None] == kinds[~suspects]
    across = centred[:, suspects].T @ centred[:, ~suspects]
    return float(across[alike].mean() if alike.any() else across.mean())
