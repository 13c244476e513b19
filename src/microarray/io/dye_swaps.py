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
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed, note

Materials = list[tuple[str, str]]
"""What was in each array's two channels."""

_TURN, _KEEP = "Dye swaps came upside down.", "Dye swaps came the right way up."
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


def upside_down(
    values: Floats,
    names: list[str],
    materials: Materials,
    first_dyes: list[str],
    processing: str,
) -> Bools | None:
    """Which columns of `values` are reference over test. None if the arrays have no swaps."""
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
    suspects = splits[0]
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
            f"The arrays {listed(np.array(names)[suspects])} are dye swaps, and the record and the "
            "values don't settle whether their ratios have been turned to match the others. "
            "Pass --dye-swaps turn or --dye-swaps keep (in Python, dye_swaps=)."
        )
    must_turn = witnesses.pop()
    if not must_turn and not are_in_order and len({frozenset(pair) for pair in materials}) == 1:
        _check_direction(*materials[0], processing)
    return suspects & must_turn


def _check_direction(first: str, second: str, processing: str) -> None:
    """Ratios of two materials that have been turned to agree could all be either way up."""
    is_usual = _is_reference(second) and not _is_reference(first)
    if not (is_usual or _is_below(first, processing) or _is_below(second, processing)):
        raise InputError(
            f"The dye swaps of {first!r} and {second!r} all face one way, but the record does not "
            f"say which. Pass --dye-swaps {'over ' + first!r} or {'over ' + second!r} (in Python, "
            "dye_swaps=)."
        )


def _is_reference(material: str) -> bool:
    return re.search(_REFERENCE, material.casefold()) is not None


def _is_below(material: str, processing: str) -> bool:
    """Whether the ratios are said to be divided by it. The user's statement comes last."""
    said = processing.rpartition(f"{_KEEP} They are")[2]
    return re.search(rf"(/ ?| over ){re.escape(material)}(?![\w-])", said, re.I) is not None


def turned(values: Floats, names: list[str], which: Bools) -> Floats:
    """A copy of genes × arrays, with the ratios of `which` the other way up."""
    if not which.any():
        return values
    note(
        f"The arrays {listed(np.array(names)[which])} are dye swaps. Their ratios were turned, so "
        "that every array is test over reference."
    )
    if _are_logs(values):
        return np.where(which, -values, values)
    return np.where(which, 1 / np.where(values > 0, values, np.nan), values)


def for_comparison(dataset: Dataset, group: str | None) -> Dataset:
    """`dataset` such that the groups' difference is that of the materials, despite dye swaps."""
    table = dataset.samples
    if group is None or list(table).count(group) != 1 or table[group].isna().any():
        return dataset
    labels = [str(label) for label in table[group]]
    if "dye_swap" in table:  # from GEO, and turned as it was read
        for column in group, "source_name":
            pairs = table.filter([column, f"{column}_ch2"]).astype(str).drop_duplicates()
            if pairs.shape != (1, 2) or pairs.iloc[0].nunique() == 1:
                continue
            test, reference = pairs.iloc[0]
            if column == group:
                return _direct(
                    dataset, group, test, reference, table["dye_swap"].to_numpy() == "yes"
                )
            if set(labels) == {test, reference}:
                return _direct(dataset, group, test, reference, np.array(labels) == reference)
    elif {"Label", "label"} & set(table) and all(label.count(" / ") == 1 for label in labels):
        return _from_sdrf(dataset, group, labels)
    return dataset


def _from_sdrf(dataset: Dataset, group: str, labels: list[str]) -> Dataset:
    """`labels` are Cy3's / Cy5's."""
    materials = [(red, green) for green, red in (label.split(" / ") for label in labels)]
    values, names = dataset.X.to_numpy().T, [*map(str, dataset.X.index)]
    which = upside_down(values, names, materials, ["Cy5"] * len(names), dataset.processing)
    if which is None:
        return dataset
    swapped = reference_first(materials, dataset.processing)
    materials = [
        (b, a) if swap else (a, b) for (a, b), swap in zip(materials, swapped, strict=True)
    ]
    labels = [f"{reference} / {test}" for test, reference in materials]
    dataset = _with(dataset, turned(values, names, which), group, labels)
    return _direct(dataset, group, *materials[0], swapped) if len(set(labels)) == 1 else dataset


def _direct(dataset: Dataset, group: str, test: str, reference: str, swapped: Bools) -> Dataset:
    """Every array is `test` over `reference`. Let it stand for the one in its first dye.

    Against the mean of both, that one has half the log ratio. The groups then differ by the mean of
    the ratios, and the dyes' bias, which they share, drops out.
    """
    note(
        f"Each array compares {test!r} with {reference!r}. It stands for one of them, by its "
        "dyes, with half its log ratio, so that the fold change is the mean of the ratios."
    )
    values, half = dataset.X.to_numpy().T, np.where(swapped, -0.5, 0.5)
    values = values * half if _are_logs(values) else np.where(values > 0, values, np.nan) ** half
    return _with(dataset, values, group, np.where(swapped, reference, test).tolist())


def _with(dataset: Dataset, values: Floats, group: str, labels: list[str]) -> Dataset:
    X = pd.DataFrame(values.T, dataset.X.index, dataset.X.columns, copy=False)
    return dataset.with_values(X, samples=dataset.samples.assign(**{group: labels}))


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
