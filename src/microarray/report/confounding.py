"""Columns of the sheet that the design ignores: those that the groups follow, and subjects."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.columns import (
    BATCH_WORDS,
    SUBJECT_WORDS,
    head_word,
    is_amount,
    title_words,
    word_set,
)
from microarray.report.content import Caution
from microarray.stats.contingency import cramers_v
from microarray.stats.design import Design
from microarray.stats.subjects import consensus_correlation, has_mean_for_each

# Of what a column could explain of the groups beyond chance, the share that is worth a word.
_LEAST_EXPLAINED = 0.25
_LEAST_CORRELATION = 0.2
# More samples settle the correlation in fewer genes.
_VALUES_COMPARED, _GENES_COMPARED = 500_000, (100, 2000)
_MOST_CAUTIONS, _MOST_ROWS = 3, 12
_DESCRIBING = word_set(
    "title description label class group type subtype subgroup subclass category diagnosis disease "
    "histology lineage stage grade state status condition treatment agent dose genotype variation "
    "phenotype characteristics outcome"
)
_IDENTIFYING = SUBJECT_WORDS | {"id", "name", "sample", "accession", "replicate", "rep", "birth"}


def confounders(
    groups: pd.Series,
    others: pd.DataFrame,
    modelled: Sequence[pd.Series] = (),
    show: Sequence[str] = (),
) -> list[Caution]:
    """A caution for each of the `others` that the groups follow, the closest first.

    One that only repeats a variable of the model, among `modelled`, is accounted for. Only those
    in `show` get a cross-table, since beside the groups it can give each sample's value away.
    """
    found = []
    for name, column in others.items():
        known = (groups.notna() & column.notna()).to_numpy()
        if 2 * known.sum() <= groups.count() or head_word(name) in _IDENTIFYING:
            continue
        own = groups[known].astype(str).to_numpy()
        if (levels := _levels(column[known], len(set(own)))) is None:
            continue
        crossed = pd.crosstab(levels, own, rownames=[str(name)], colnames=[None])
        if (explained := _explained(crossed)) < _LEAST_EXPLAINED or _restates(crossed):
            continue
        if not any(_repeats(levels, variable[known], str(name)) for variable in modelled):
            caution = _caution(crossed, name in show)
            found.append((head_word(name) not in BATCH_WORDS, -explained, caution))
    return [caution for *_, caution in sorted(found, key=lambda row: row[:2])[:_MOST_CAUTIONS]]


def few_comparable(groups: pd.Series, blocks: pd.DataFrame) -> list[Caution]:
    """A caution for each adjusted column that leaves most samples nothing to be compared with."""
    found = []
    for name, column in blocks.items():
        is_mixed = groups.groupby(column.to_numpy()).transform("nunique") > 1
        if 0 < 2 * (n_mixed := groups[is_mixed].count()) < groups.count():
            text = (
                f"Only {n_mixed} of the {groups.count():,} samples share a value of {name!r} with "
                "another group. The adjusted comparison rests on those, so its power is low."
            )
            found.append(Caution("few comparable", text))
    return found


def unnamed_subjects(design: Design, others: pd.DataFrame) -> list[Caution]:
    """A caution if one of the `others` seems to name subjects that gave several samples.

    Either its title says so, or it has many small groups whose samples are alike.
    """
    study, found = design.study, []
    if design.subject is not None:
        return []
    for name, column in others[study.labelled].items():
        sizes, word = column.value_counts(), head_word(name)
        sizes, is_titled = sizes[sizes > 0], word in SUBJECT_WORDS
        if len(sizes) < 3 or sizes.max() < 2 or word in BATCH_WORDS | _DESCRIBING:
            continue
        if not is_titled and (len(sizes) < 4 or sizes.mean() > 4 or is_amount(column)):
            continue
        codes = pd.factorize(column)[0]
        codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
        if has_mean_for_each(design.columns, codes):
            continue
        n_genes = np.clip(_VALUES_COMPARED // len(codes), *_GENES_COMPARED)
        values = study.matrix.values[:, :: 1 + len(study.matrix.genes) // n_genes]
        alike = consensus_correlation(values, design.columns, codes, None, design.n_jobs)
        if is_titled or (alike >= _LEAST_CORRELATION and sizes[sizes > 1].sum() > len(codes) / 2):
            text = (
                f"Column {name!r} looks like a subject ID: {sizes.sum()} samples share "
                f"{len(sizes)} values, with a correlation of {alike:z.2f} within each. They were "
                "treated as independent, which can give false positives or lose power. If it names "
                f"patients or animals, run again with --subject {shlex.quote(str(name))}."
            )
            found.append((is_titled, alike, Caution("subject", text, column=str(name))))
    return [max(found, key=lambda row: row[:2])[-1]] if found else []


def _levels(column: pd.Series, n_groups: int) -> np.ndarray | None:
    """Each sample's level, coarse enough to tell nothing of one sample; None for an identifier."""
    is_batch = head_word(column.name) in BATCH_WORDS
    most = len(column) / 2 if is_batch else min(len(column) / 2, max(n_groups, len(column) / 3))
    if is_amount(column):
        return halves(column)
    if column.nunique() <= most:
        return column.astype(str).to_numpy()
    if "date" not in title_words(column.name):
        return None
    dates = pd.to_datetime(column.astype(str), errors="coerce", format="mixed", utc=True)
    return None if dates.hasnans else halves(dates, ("earlier", "later"))


def halves(column: pd.Series, words: tuple[str, str] = ("lower", "higher")) -> np.ndarray:
    """Which half of the values each one is in."""
    ranks = column.rank().to_numpy(float, na_value=np.nan)
    return np.where(ranks <= np.nanmean(ranks), *words)


def _explained(crossed: pd.DataFrame) -> float:
    """Cramér's V², less what chance gives; 0 where chance could give it all."""
    counts = crossed.to_numpy()
    n, df = counts.sum(), (counts.shape[0] - 1) * (counts.shape[1] - 1)
    if not df:
        return 0
    chi_square = float(cramers_v(counts)) ** 2 * n * (min(counts.shape) - 1)
    if special.chdtrc(df, chi_square) > 0.05:
        return 0
    return float((chi_square - df) / (n * (min(counts.shape) - 1) - df))


def _restates(crossed: pd.DataFrame) -> bool:
    """Whether the column only renames, divides or merges the groups.

    The counts can't tell that from a batch that does the same, so the words have to.
    """
    title, filled = crossed.index.name, crossed > 0
    divides, merges = (filled.sum(axis=1) == 1).all(), (filled.sum(axis=0) == 1).all()
    if head_word(title) in BATCH_WORDS or not (divides or merges):
        return False
    cells = [(level, group) for (level, group), is_filled in filled.stack().items() if is_filled]  # type: ignore[misc]
    echoes = [not _stems(level).isdisjoint(_stems(group)) for level, group in cells]
    is_geo_title = title_words(title)[:2] == ["source", "name"]
    return head_word(title) in _DESCRIBING or is_geo_title or bool(np.mean(echoes) >= 0.5)


def _repeats(levels: np.ndarray, variable: pd.Series, name: str) -> bool:
    crossed = pd.crosstab(levels, variable.astype(str).to_numpy(), rownames=[name], colnames=[None])
    return not is_amount(variable) and bool(((crossed > 0).sum() == 1).all() or _restates(crossed))


def _stems(label: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[^\W\d_]+", label.casefold())}


def _caution(crossed: pd.DataFrame, may_show: bool) -> Caution:
    name = str(crossed.index.name)
    if ((crossed > 0).sum(axis=1) == 1).all():
        text = (
            f"The groups are confounded with {name!r}: no value of it is found in two groups. "
            f"Their differences cannot be separated from the effect of {name!r}."
        )
    else:
        text = (
            f"The groups are partly confounded with {name!r}, so a difference between them may be "
            "due to it. Unless it is a consequence of the groups, adjust for it: with --batch if "
            "it is technical, such as a laboratory or a date, and otherwise with --covariate."
        )
    if not may_show:
        advice = f"--show {shlex.quote(name)} adds a table of it against the groups."
        return Caution("confounding", f"{text} {advice}", column=name)
    sizes = crossed.sum(axis=1)
    is_shown = (sizes > 1) & (sizes.rank(method="first", ascending=False) <= _MOST_ROWS)
    shown = crossed[is_shown].copy()
    if not is_shown.all():
        shown.loc["(others)"] = crossed[~is_shown].sum()
    return Caution("confounding", text, shown, f"The samples of each group, by {name}.", name)
