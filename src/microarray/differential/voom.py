"""voom: read counts as logarithms with precision weights, for limma (Law et al. 2014)."""

from dataclasses import replace

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.scale import COUNTS, LOG2_PER_UNIT, Scale
from microarray.stats.counts import TMM, as_counts, expressed
from microarray.stats.design import Design
from microcore.least_squares import fit_rows
from microcore.lowess import lowess_points

_SPAN = 0.5
_LEAST_TREND = 0.01  # where many genes have no noise at all, the trend may touch 0


def in_log2(design: Design, stated: str | None) -> tuple[Design, str]:
    """The design as limma takes it, and the base that its values had, or "counts"."""
    whole = design.study.whole
    scale = whole.scale_as(stated)
    if (base := scale.log_base(or_counts=True)) in COUNTS:
        return voom(design, as_counts(whole.values, base)), "counts"
    if (unit := LOG2_PER_UNIT[base]) != 1:
        design = design.with_values(design.study.matrix.values * unit, design.weights)
        whole = replace(whole, values=whole.values * unit)
    whole = replace(whole, known=scale.in_log2())
    return replace(design, study=replace(design.study, whole=whole)), base


def voom(design: Design, counts: Floats, library_sizes: Floats | None = None) -> Design:
    """The design on log2 counts per million, each weighted by its expected precision.

    `counts` has all samples, labelled or not. Genes with too few reads become missing, and so go
    untested. `library_sizes` are for counts of some genes only; by default, TMM gives them.
    """
    study, basis = design.study, design.columns
    counts = counts if study.labelled.all() else counts[study.labelled]
    sizes = None if library_sizes is None else library_sizes[study.labelled]
    kept = expressed(counts, (basis**2).sum(axis=0), sizes)
    logs = counts.T[kept]  # genes × samples, as are the weights
    sizes = TMM.fit(logs.T)[1] if sizes is None else sizes
    depths = np.log2((sizes + 1) / 1e6)
    np.log2(np.add(logs, 0.5, out=logs), out=logs)
    logs -= depths
    given = None if design.weights is None else design.weights.T[kept]
    weights = design.shared_by_replicates(_precisions(logs, depths, basis, given).T).T

    def for_all_genes(rows: Floats, fill: float) -> Floats:
        table = np.full((len(kept), len(sizes)), fill, dtype=float)
        table[kept] = rows
        return table.T

    logs = for_all_genes(logs, np.nan)
    weights = for_all_genes(weights if given is None else weights * given, 1)
    design = design.with_values(logs, weights)
    # Tests without weights need a 0 to be the same in a deep library and in a shallow one.
    plain = np.full((len(kept), len(study.labelled)), np.nan)
    for genes in np.array_split(np.flatnonzero(kept), 10):  # no further copy of the whole
        plain[np.ix_(genes, study.labelled)] = np.log2(counts.T[genes] * (sizes.mean() / sizes) + 1)
    logged = Scale("log2", kind="voom")
    whole = replace(study.whole, values=plain.T, has_missing=True, known=logged)
    return replace(design, study=replace(design.study, whole=whole))


def _precisions(logs: Floats, depths: Floats, basis: Floats, given: Floats | None) -> Floats:
    """1 over the variance that the genes' trend gives at each value's fitted count."""
    fits = fit_rows(logs, basis, len(basis), given)
    told = fits.residual_df > 0
    if told.sum() < 2:
        return np.ones_like(logs)
    root_sd = (fits.residual_squares[told] / fits.residual_df[told]) ** 0.25
    levels = fits.mean[told] + depths.mean()
    points, trend = lowess_points(levels, root_sd, _SPAN)
    fitted = fits.coefficients @ basis
    np.copyto(fitted, fits.mean[:, None], where=np.isnan(fitted))
    expected = np.interp(np.add(fitted, depths, out=fitted), points, trend.clip(_LEAST_TREND))
    expected *= expected
    expected *= expected
    return np.reciprocal(expected, out=expected)
