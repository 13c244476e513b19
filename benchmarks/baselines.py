"""What a careful user would write in NumPy, where no Python library does the job.

Matrices are samples × genes, and NaN is missing. Each does the core of the job and no more.
"""

import numpy as np
from scipy import special, stats


def filled(x):
    """With each gene's mean for its missing values, for peers that refuse them."""
    missing = np.isnan(x)
    return np.where(missing, np.nanmean(x, axis=0), x) if missing.any() else x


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


def quantile_normalize(x):
    if not np.isnan(x).any():
        return np.interp(ranks(x.T), np.arange(1, x.shape[1] + 1), np.sort(x).mean(axis=0))
    grid, counts = np.linspace(0, 1, x.shape[1]), (~np.isnan(x)).sum(axis=1)
    rows = zip(np.sort(x), counts, strict=True)
    target = np.mean([np.interp(grid, np.linspace(0, 1, n), row[:n]) for row, n in rows], axis=0)
    return np.interp((ranks(x.T) - 1) / (counts - 1), grid, target)


def quality(x):
    median, percentile = np.median, np.percentile
    if np.isnan(x).any():
        median, percentile = np.nanmedian, np.nanpercentile
    distances = np.nanmean((x - median(x, axis=0)) ** 2, axis=1)
    return percentile(x, [5, 25, 50, 75, 95], axis=1), distances


def neighbours(x, share, k=10):
    """The nearest genes of a share of those with missing values, on the samples that both have."""
    has = (~np.isnan(x.T)).astype(float)
    genes, wanted = np.nan_to_num(x.T), np.flatnonzero(has.min(axis=1) == 0)
    squares = genes**2
    for start in range(0, int(len(wanted) * share), 200):
        rows = wanted[start : min(start + 200, int(len(wanted) * share))]
        apart = squares[rows] @ has.T + has[rows] @ squares.T - 2 * genes[rows] @ genes.T
        np.argpartition(apart / (has[rows] @ has.T), k, axis=1)


def correlation_distances(rows):
    """Pairwise complete, from matrix products."""
    if not np.isnan(rows).any():
        r = np.corrcoef(rows)
    else:
        has = (~np.isnan(rows)).astype(float)
        x = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True))
        n, sums, squares = has @ has.T, x @ has.T, (x * x) @ has.T
        spread = squares - sums**2 / n
        r = (x @ x.T - sums * sums.T / n) / np.sqrt(spread * spread.T)
    return 1 - np.nan_to_num(r, posinf=0, neginf=0).clip(-1, 1)


def tree(distances, method="average"):
    import fastcluster
    from scipy.spatial.distance import squareform

    return fastcluster.linkage(squareform(distances, checks=False), method, preserve_input=False)


def consensus(x, count, ks=range(2, 7)):
    from scipy.cluster.hierarchy import fcluster

    distances, rng = correlation_distances(x), np.random.default_rng(0)
    together = np.zeros((len(ks), len(x), len(x)), np.int16)
    for _ in range(count):
        chosen = np.sort(rng.permutation(len(x))[: int(0.8 * len(x))])
        merges, labels = tree(distances[np.ix_(chosen, chosen)]), np.full(len(x), np.nan)
        for k, counts in zip(ks, together, strict=True):
            labels[chosen] = fcluster(merges, k, "maxclust")
            counts += labels[:, None] == labels
    return together


def batch_map(rows, units=16, epochs=20):
    """A batch self-organising map with a Gaussian neighbourhood."""
    grid = np.indices((4, units // 4)).reshape(2, -1).T
    apart, codes = ((grid[:, None] - grid) ** 2).sum(axis=2), rows[:units]
    for radius in np.linspace(2, 0.5, epochs):
        nearest = ((codes**2).sum(axis=1) - 2 * rows @ codes.T).argmin(axis=1)
        weights = np.exp(-apart / (2 * radius**2))[:, nearest]
        codes = weights @ rows / weights.sum(axis=1, keepdims=True)
    return codes


def set_scores(x, members, sets, count):
    """Each set's mean t under permutations."""
    return np.nan_to_num(welch(x, shuffles(members, count))[0]) @ sets.T
