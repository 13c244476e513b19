"""Whatever an entry point is given, it returns or raises ValueError or TypeError."""

from contextlib import suppress

import numpy as np
import pytest

from microcore import (
    affymetrix,
    binomial,
    centring,
    centroid_linkage,
    centroids,
    cox,
    distances,
    flips,
    kmeans,
    landscape,
    least_squares,
    linkage,
    moments,
    neighbours,
    permutations,
    prototypes,
    quantiles,
    relabelled,
    rma,
    shared_columns,
    sorting,
    subset_sums,
    text_table,
    tnom,
    tnom_null,
)

VALUES = np.random.default_rng(0).normal(size=(5, 6))
LABELS = np.arange(6) % 2
GENES = tnom.SortedGenes(VALUES)
RANKED = flips.RankedGenes(GENES)
PACKED = relabelled.pack(VALUES, "pooled")
TABLES = RANKED, np.ones(5, bool), np.ones(4, int), np.full((4, 2), -1.0), 2, 1, 1
SCORER = landscape.Landscape(*TABLES)
MOMENTS = centroids.fold_moments(VALUES, LABELS, 2, LABELS, 2)
FILLED = prototypes.ZeroFilled(VALUES, 0)
ONES = np.ones(5, np.int32)
INTENSITIES = np.sort(np.exp(VALUES.ravel())).astype(np.float32)
UNIT = b"NumberBlocks=1\n[Unit1_Block1]\nNumCells=0\nCellHeader=X\tY\tPBASE\tTBASE\n"
COLUMNS = np.zeros((99, 1)), 2, [1], [0], ".", {"NA"}
CALLS = [
    (affymetrix.text_cells, b"0 0 1.5\n", 1, 1),
    (affymetrix.layout_probes, UNIT, 1, 0, 0),
    (binomial.log_tail, 1, 5, -1.0),
    (centroid_linkage.centroid_merges, VALUES, "ward", "euclidean", 1, None, 1),
    (centroids.fold_moments, VALUES, LABELS, 2, LABELS, 2),
    (centroids.path_scores, VALUES, LABELS, *MOMENTS[1:], np.ones((2, 5)), [0, 1]),
    (centring.centre, VALUES, 0, 1, True, True),
    (cox.fit_cox, VALUES, np.arange(6), LABELS, VALUES[:1]),
    (distances.Rows, VALUES, "manhattan"),
    (distances.Rows(VALUES, "manhattan").complete, np.zeros((2, 5)), 0, np.zeros(2)),
    (distances.correlations_to_distances, np.zeros((2, 5)), False),
    (flips.RankedGenes, GENES),
    (RANKED.flip_counts, LABELS, 1),
    (kmeans.hartigan, VALUES, 2, np.random.default_rng(0)),
    (landscape.Landscape, *TABLES),
    (SCORER.scores, [LABELS]),
    (SCORER.moves, LABELS),
    (SCORER.climb, [LABELS]),
    (SCORER.anneal, LABELS, [1.0], np.random.default_rng(0)),
    (least_squares.fit_rows, VALUES, np.eye(6)[:2], 1, None, np.arange(6) // 2, VALUES.copy()),
    (least_squares.fit_correlated_rows, VALUES, np.eye(6)[:2], 1, np.arange(6) // 2, 0.5, None),
    (least_squares.subject_correlations, VALUES, np.eye(6)[:2], np.arange(6) // 2, 0.0, 0.9, None),
    (linkage.matrix_linkage, np.ones(3), "average", None),
    (linkage.single_linkage, 3, [[1.0], [2.0, 3.0]]),
    (linkage.condensed_subset, np.ones((3, 3)), [2, 0]),
    (linkage.farthest_distances, [1, 1, 1], [[1.0], [2.0, 3.0]]),
    (linkage.linkage_matrix, [[0, 1], [1, 2]], [1.0, 2.0]),
    (neighbours.Neighbours, VALUES, 3, None),
    (neighbours.Neighbours(VALUES, 3).nearest, [0, 4], 2),
    (prototypes.ZeroFilled, VALUES, VALUES[0]),
    (FILLED.nearest, np.zeros((2, 3)), 1, np.ones(3), np.ones((6, 3))),
    (FILLED.add, [0, 4], [1, 0], 1, np.zeros((2, 6)), np.zeros((2, 6))),
    (FILLED.residual_squares, VALUES[:2], LABELS[:5]),
    (quantiles.add_quantiles, np.ones(3), np.ones(3)),
    (quantiles.assign_quantiles, np.ones(3), np.arange(3), np.ones(3)),
    (relabelled.pack, VALUES, "slope", [0.0, 1.0], [1, 0]),
    (relabelled.effects_and_variances, PACKED, [LABELS], None),
    (relabelled.step_down_counts, PACKED, [LABELS], np.ones(5), None),
    (rma.background, INTENSITIES),
    (rma.subtract_background, INTENSITIES.copy(), 1, 1, 1),
    (rma.summarize, INTENSITIES.reshape(5, 6), np.array([0, 2, 6]), None),
    (moments.moments_by_group, VALUES, LABELS),
    (moments.extremes, VALUES),
    (moments.split_missing, VALUES),
    (permutations.count_reaching, VALUES, [0.0, 1.0]),
    (shared_columns.SharedColumns, VALUES, VALUES, "cosine", 2, None),
    (shared_columns.SharedColumns(VALUES, VALUES, "cosine", 2).correct, np.zeros((2, 5)), 0),
    (sorting.mid_ranks, VALUES),
    (sorting.sort_rows, VALUES),
    (subset_sums.subset_sum_counts, [1, 2, 3], 2),
    (subset_sums.tail_chances, [[1, 2, 3]], [2], [[3, 5]]),
    (text_table.number_lines, VALUES, ",", "NA", 3),
    (text_table.Table, *COLUMNS),
    (text_table.Table(*COLUMNS).add, "a,1", ","),
    (text_table.Table(*COLUMNS).add_plain, [(1, "a,1")], ",", True, 0),
    (tnom.SortedGenes, VALUES),
    (GENES.scan, LABELS),
    (GENES.scores, [LABELS]),
    (GENES.count_scores, [LABELS]),
    (tnom_null.log_cdf, 3, 3, np.ones(6, bool)),
    (tnom_null.log_cdf_with_gaps, 3, 3, 5, 1),
    (tnom_null.log_p_values, ONES, 3 * ONES, GENES.present, GENES.cuts),
]
WRONG = [None, "text", -1, 0, 99, 0.5, [], [[]], [99], [-99], [0.5], [True], [[99, 99]], {}]
WRONG += [np.empty((0, 6)), np.empty((5, 0)), np.zeros((1, 1, 1)), np.zeros(7)]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_a_bad_argument_raises_value_error_or_type_error(call):
    function, *arguments = call
    function(*arguments)
    for place in range(len(arguments)):
        for wrong in WRONG:
            with suppress(ValueError, TypeError):
                function(*arguments[:place], wrong, *arguments[place + 1 :])
