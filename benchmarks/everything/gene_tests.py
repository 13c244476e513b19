"""Gene tests and gene sets."""

import math

import numpy as np
import pylimma
from scipy import special, stats

import microarray as ma

from .study import NUMPY, PANDAS, SCIPY, Row, filled, first


def shuffles(labels, count):
    return np.random.default_rng(0).permuted(np.tile(labels, (count, 1)), axis=1)


def moments(x, members):
    """Counts, means and sums of squares of each row of 0s and 1s, and of its complement."""
    missing = np.isnan(x)
    x, members = np.where(missing, 0, x), np.atleast_2d(members).astype(float)
    has = ~missing if missing.any() else np.ones((len(x), 1))
    terms = has, x, x * x
    inside = [members @ term for term in terms]
    outside = [term.sum(axis=0) - part for term, part in zip(terms, inside, strict=True)]
    return [(n, sums / n, squares - sums**2 / n) for n, sums, squares in (inside, outside)]


def welch(x, members):
    (n1, mean1, squares1), (n0, mean0, squares0) = moments(x, members)
    v1, v0 = squares1 / (n1 * (n1 - 1)), squares0 / (n0 * (n0 - 1))
    return (mean1 - mean0) / np.sqrt(v1 + v0), v1 / (v1 + v0), n1, n0


def t_test(x, members):
    t, share, n1, n0 = welch(x, members)
    df = 1 / (share**2 / (n1 - 1) + (1 - share) ** 2 / (n0 - 1))
    return adjusted(2 * special.stdtr(df, -abs(t))[0])


def anova(x, codes):
    n, means, squares = moments(x, codes == np.unique(codes)[:, None])[0]
    total, k = n.sum(axis=0), len(means)
    between = (n * (means - (n * means).sum(axis=0) / total) ** 2).sum(axis=0)
    f = between / (k - 1) / (squares.sum(axis=0) / (total - k))
    return adjusted(special.fdtrc(k - 1, total - k, f))


def adjusted(p):
    return stats.false_discovery_control(np.nan_to_num(p, nan=1))


def ranks(x):
    missing = np.isnan(x)
    return np.where(missing, np.nan, stats.rankdata(np.where(missing, np.inf, x), axis=0))


def exact_rank_sums(x, members, most=5_000):
    """Shift and add for each pattern of ties, as far as `wilcoxon` is exact; else the normal."""
    doubled, known, p = 2 * ranks(x), {}, []
    n1, n0 = members.sum(), (~members).sum()
    if n1 * n0 > most:
        return t_test(doubled, members)
    for gene in doubled.T:
        scores, own = np.sort(gene[gene > 0]).astype(int), gene[members & (gene > 0)]
        if (key := (len(own), scores.tobytes())) not in known:
            ways = np.zeros((len(own) + 1, scores[len(scores) - len(own) :].sum() + 1))
            ways[0, 0] = 1
            for i, score in enumerate(scores[scores < ways.shape[1]]):
                top = min(i + 1, len(own))
                ways[1 : top + 1, score:] += ways[:top, :-score]
            known[key] = ways[-1].cumsum() / ways[-1].sum()
        p.append(known[key][int(own.sum())])
    return p


def exact_signed_ranks(differences, most=200):
    doubled, known, p = 2 * ranks(np.where(differences == 0, np.nan, abs(differences))), {}, []
    if len(differences) > most:
        return np.nansum(doubled * (differences > 0), axis=0), np.nansum(doubled**2, axis=0)
    for gene, signs in zip(doubled.T, differences.T, strict=True):
        scores = np.sort(gene[gene > 0]).astype(int)
        if (key := scores.tobytes()) not in known:
            ways = np.zeros(scores.sum() + 1)
            ways[0] = 1
            for score in scores:
                ways[score:] += ways[:-score]
            known[key] = ways.cumsum() / ways.sum()
        p.append(known[key][int(gene[signs > 0].sum())])
    return p


def presorted(x):
    order = np.argsort(x.T, axis=1)
    values = np.take_along_axis(x.T, order, axis=1)
    return order, values[:, 1:] > values[:, :-1], ~np.isnan(values)


def tnom(genes, members):
    """The scores alone, with no thresholds or p-values."""
    order, rises, present = genes
    steps = np.where(members, 1, -1).astype(np.int8)[order] * present
    heights = steps.cumsum(axis=1, dtype=np.int16)
    n, end = present.sum(axis=1), heights[:, -1]
    heights = heights[:, :-1] * rises
    ones = (n + end) // 2
    return np.minimum(n - ones + heights.min(axis=1), ones - heights.max(axis=1))


def tnom_with_p(x, members):
    """Genes with ties need their own counts of paths; the rest would look their p-values up."""
    _, rises, present = genes = presorted(x)
    scores, n, n1 = tnom(genes, members), len(x), members.sum()
    tied = np.flatnonzero((present[:, 1:] > rises).any(axis=1) & (n <= 1000))
    ones = np.arange(n1 + 1)[:, None]
    for some in np.array_split(tied, 1 + len(tied) // 1000):
        clear = (ones == np.zeros(len(some))).astype(float)
        for i in range(1, n):
            clear[1:] += clear[:-1]
            errors = n - n1 - i + 2 * ones
            clear[(np.minimum(errors, n - errors) <= scores[some]) & rises[some, i - 1]] = 0
    return scores


def max_t(x, members, count):
    order = np.argsort(observed := abs(welch(x, members)[0][0]))
    null = np.fmax.accumulate(abs(welch(x[:, order], shuffles(members, count))[0]), axis=1)
    return (null >= observed[order]).mean(axis=0)


def sam(x, members, count):
    (n1, mean1, squares1), (n0, mean0, squares0) = moments(x, shuffles(members, count))
    s = np.sqrt((squares1 + squares0) / (n1 + n0 - 2) * (1 / n1 + 1 / n0))
    d = np.sort((mean1 - mean0) / (s + np.nanmedian(s[0])), axis=1)
    return d.mean(axis=0), [np.searchsorted(row, np.linspace(-5, 5, 100)) for row in d]


def permuted_fits(x, members, covariates, count):
    """A shrunken t for each permutation, from one product, and the pooled null distribution."""
    nuisance = np.linalg.qr(np.column_stack([np.ones(len(x)), covariates]))[0]
    x, tested = filled(x), shuffles(members, count).T.astype(float)
    x, tested = (part - nuisance @ (nuisance.T @ part) for part in (x, tested))
    effects = (tested / np.linalg.norm(tested, axis=0)).T @ x
    residual = (x * x).sum(axis=0) - effects**2
    prior = np.exp(np.log(residual + 1e-9).mean(axis=1, keepdims=True))
    return np.sort(effects**2 / (residual + prior), axis=None)


def cox(x, time, event, steps=4):
    """Newton's steps for all genes at once, with Breslow's simpler rule for ties."""
    order = np.argsort(-time)
    has, died = ~np.isnan(x[order]), event[order].astype(bool)
    x, beta = np.nan_to_num(x[order] - np.nanmean(x, axis=0)), np.zeros(x.shape[1])
    for _ in range(steps):
        hazard = np.exp(x * beta) * has
        s0, s1, s2 = (term.cumsum(axis=0)[died] for term in (hazard, hazard * x, hazard * x * x))
        mean = s1 / s0
        beta += np.nansum(x[died] - mean, axis=0) / np.nansum(s2 / s0 - mean**2, axis=0)
    return beta


def log_rank(members, time, event, count):
    order = np.argsort(-time)
    groups, died = shuffles(members, count)[:, order], event[order].astype(bool)
    share = (groups.cumsum(axis=1) / np.arange(1, len(time) + 1))[:, died]
    return (groups[:, died] - share).sum(axis=1) ** 2 / (share * (1 - share)).sum(axis=1)


def power(x, members):
    """A search of 8 steps for the number of samples, each with 5 for the FDR's threshold."""
    (n1, _, squares1), (n0, _, squares0) = moments(x, members)
    effects = np.nanquantile(np.sqrt((n1 + n0 - 2) / (squares1 + squares0)), np.linspace(0, 1, 200))
    for n in range(3, 11):
        alpha = 0.05
        for _ in range(5):
            found = stats.nct.sf(
                stats.t.isf(alpha / 2, 2 * n - 2), 2 * n - 2, effects * (n / 2) ** 0.5
            )
            alpha = 0.05 * (0.05 * np.nanmean(found) + 0.95 * alpha)


def set_scores(x, members, sets, count):
    """Each set's mean t under permutations."""
    return np.nan_to_num(welch(x, shuffles(members, count))[0]) @ sets.T


def pylimma_share(d):
    """It fits a gene with missing values on its own."""
    return min(0.1, 4 / d.n) if np.isnan(d.x[:9]).any() else 1


def pylimma_table(d):
    fit = pylimma.e_bayes(
        pylimma.lm_fit(first(d, pylimma_share(d)).T, np.column_stack([np.ones(d.n), d.y]))
    )
    return pylimma.top_table(fit, coef=1, number=d.n_genes)


def pylimma_pairs(d):
    fit = pylimma.lm_fit(first(d, pylimma_share(d)).T, np.eye(3)[d.three])
    pairs = np.array([[-1.0, 1, 0], [-1, 0, 1], [0, -1, 1]]).T
    fit = pylimma.e_bayes(pylimma.contrasts_fit(fit, pairs))
    return [pylimma.top_table(fit, coef=k, number=d.n_genes, p_value=0.05) for k in range(3)]


def tied_share(d):
    """Genes without ties share their null distributions, and so do those of few samples."""
    is_tied = len(np.unique(d.x[:, 1::20][:, :9])) < d.n * 4
    return 10 / d.n_genes if 50 < d.n < 140 and is_tied else 1


def methods_by_numpy(d):
    permuted_fits(d.x, d.uneven, d.age, 1000)
    sam(d.x, d.uneven, min(1000, math.comb(d.n, d.n // 4)))
    tnom(presorted(d.x), d.uneven)


def scans(d, count):
    genes = d.once(presorted, d.x)
    return [np.bincount(tnom(genes, y).clip(0)) for y in shuffles(d.y, count)]


def enriched(genes, sets, universe):
    sets = [universe.intersection(own) for own in sets]
    overlaps = np.array([len(genes & own) for own in sets])
    p = stats.hypergeom.sf(overlaps - 1, len(universe), list(map(len, sets)), len(genes))
    return adjusted(p)


# fmt: off
ROWS = [
    Row("fold_change", lambda d: ma.fold_change(d.X, d.y, scale="log2"), PANDAS,
        lambda d: d.X.groupby(d.y).mean().diff()),
    Row("t_test", lambda d: ma.t_test(d.X, d.y), NUMPY, lambda d: t_test(d.x, d.y)),
    Row("anova", lambda d: ma.anova(d.X, d.three), NUMPY, lambda d: anova(d.x, d.three)),
    Row("wilcoxon", lambda d: ma.wilcoxon(d.X, d.y), NUMPY,
        lambda d: exact_rank_sums(first(d, tied_share(d)), d.y), tied_share),
    Row("wilcoxon, paired", lambda d: ma.wilcoxon(d.X, d.y, pair=d.pair), NUMPY,
        lambda d: exact_signed_ranks(d.x[1::2] - d.x[::2])),
    Row("kruskal", lambda d: ma.kruskal(d.X, d.three), NUMPY,
        lambda d: anova(ranks(d.x), d.three)),
    Row("limma", lambda d: ma.limma(d.X, d.y), "pylimma", pylimma_table, pylimma_share),
    Row("limma, all pairs of 3 groups",
        lambda d: ma.limma(d.X, d.three, contrast="pairwise").genes(), "pylimma", pylimma_pairs,
        pylimma_share),
    Row("tnom", lambda d: ma.tnom(d.X, d.y), NUMPY, lambda d: tnom_with_p(d.x, d.y)),
    Row("presort", lambda d: ma.presort(d.X), NUMPY, lambda d: presorted(d.x)),
    Row("overabundance", lambda d: ma.overabundance(d.X, d.y, permutations=900, rng=0), NUMPY,
        lambda d: scans(d, 3), 1 / 300, lambda d: scans(d, 0)),
    Row("max_t", lambda d: ma.max_t(d.X, d.y, permutations=400, rng=0), NUMPY,
        lambda d: max_t(d.x, d.y, 400)),
    Row("sam", lambda d: ma.sam(d.X, d.y, permutations=400, rng=0), NUMPY,
        lambda d: sam(d.x, d.y, 400)),
    Row("compare_methods, uneven with a covariate",
        lambda d: ma.compare_methods(d.X, d.uneven, covariates=d.age[:, None], rng=0), NUMPY,
        methods_by_numpy),
    Row("cox", lambda d: ma.cox(d.X, time=d.time, event=d.event), NUMPY,
        lambda d: cox(first(d, 0.2), d.time, d.event), 0.2),
    Row("log_rank", lambda d: ma.log_rank(d.X, d.y, time=d.time, event=d.event, rng=0), NUMPY,
        lambda d: log_rank(d.y, d.time, d.event, 9999)),
    Row("power",
        lambda d: ma.power(d.X, d.y, scale="log2"), NUMPY, lambda d: power(d.x, d.y)),
    Row("adjust", lambda d: ma.adjust(d.p), SCIPY, lambda d: stats.false_discovery_control(d.p)),
    Row("binomial_surprise",
        lambda d: ma.binomial_surprise(np.arange(999), d.n_genes, d.p[:999] / 50),
        SCIPY, lambda d: stats.binom.logsf(np.arange(999) - 1, d.n_genes, d.p[:999] / 50)),
    Row("gene_set_test", lambda d: ma.gene_set_test(d.X, d.y, d.sets), NUMPY,
        lambda d: set_scores(d.x, d.y, d.membership, 200), 1 / 5, lambda d: d.membership),
    Row("over_representation",
        lambda d: ma.over_representation(d.names[:300], d.sets, universe=d.names),
        SCIPY, lambda d: enriched(set(d.names[:300]), d.sets.values(), set(d.names))),
]
# fmt: on
