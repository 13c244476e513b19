"""Other columns of the sheet that the groups follow, and that could explain their differences."""

import re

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

# Of what a column could explain of the groups beyond chance, the share that is worth a word.
_LEAST_EXPLAINED = 0.25
_MOST_CAUTIONS, _MOST_ROWS = 3, 12
_DESCRIBING = word_set(
    "title description label class group type subtype subgroup subclass category diagnosis disease "
    "histology lineage stage grade state status condition treatment agent dose genotype variation "
    "phenotype characteristics"
)
_IDENTIFYING = SUBJECT_WORDS | {"id", "name", "sample", "accession", "replicate", "rep", "birth"}


def confounders(groups: pd.Series, others: pd.DataFrame) -> list[Caution]:
    """A caution for each of the `others` that the groups follow, the closest first."""
    found = []
    for name, column in others.items():
        known = (groups.notna() & column.notna()).to_numpy()
        if 2 * known.sum() <= groups.count() or head_word(name) in _IDENTIFYING:
            continue
        own = groups[known].astype(str).to_numpy()
        if (levels := _levels(column[known], len(set(own)))) is None:
            continue
        crossed = pd.crosstab(levels, own, rownames=[str(name)], colnames=[None])
        if (explained := _explained(crossed)) >= _LEAST_EXPLAINED and not _restates(crossed):
            found.append((head_word(name) not in BATCH_WORDS, -explained, _caution(crossed)))
    return [caution for *_, caution in sorted(found, key=lambda row: row[:2])[:_MOST_CAUTIONS]]


def _levels(column: pd.Series, n_groups: int) -> np.ndarray | None:
    """Each sample's level, coarse enough to tell nothing of one sample; None for an identifier."""
    is_batch = head_word(column.name) in BATCH_WORDS
    most = len(column) / 2 if is_batch else min(len(column) / 2, max(n_groups, len(column) / 3))
    if not is_amount(column) and column.nunique() <= most:
        return column.astype(str).to_numpy()
    if is_amount(column):
        words = "lower", "higher"
    elif "date" in title_words(column.name):
        column = pd.to_datetime(column.astype(str), errors="coerce", format="mixed", utc=True)
        words = "earlier", "later"
    else:
        return None
    ranks = column.rank().to_numpy(float)
    return None if np.isnan(ranks).any() else np.where(ranks <= ranks.mean(), *words)


def _explained(crossed: pd.DataFrame) -> float:
    """Cramér's V², less what chance gives; 0 where chance could give it all."""
    counts = crossed.to_numpy()
    n, df = counts.sum(), (counts.shape[0] - 1) * (counts.shape[1] - 1)
    if not df:
        return 0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n
    chi_square = np.sum((counts - expected) ** 2 / expected)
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


def _stems(label: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[^\W\d_]+", label.casefold())}


def _caution(crossed: pd.DataFrame) -> Caution:
    name = crossed.index.name
    if ((crossed > 0).sum(axis=1) == 1).all():
        text = (
            f"The groups are confounded with {name!r}: no value of it is found in two groups. "
            f"Any difference between them may be due to {name!r}, and no analysis can tell."
        )
    else:
        text = (
            f"The groups are partly confounded with {name!r}, so a difference between them may be "
            f"due to it. If it is no result of the groups, adjust for it with --covariate."
        )
    sizes = crossed.sum(axis=1)
    is_shown = (sizes > 1) & (sizes.rank(method="first", ascending=False) <= _MOST_ROWS)
    shown = crossed[is_shown].copy()
    if not is_shown.all():
        shown.loc["(others)"] = crossed[~is_shown].sum()
    return Caution("confounding", text, shown, f"The samples of each group, by {name}.", name)
