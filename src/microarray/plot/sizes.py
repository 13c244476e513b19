"""The room that figures need. A command asks before it loads Matplotlib, which it may never do."""

import math
from collections.abc import Hashable, Iterable

from microarray.plot.style import told_apart

MOST_PANELS, MOST_MARKERS = 225, 40
TREE_INCHES, BAR_INCHES, LEGEND_INCHES, _NAME_INCHES = 1.2, 0.17, 1.5, 1.9  # of a heat map
_MOST_NAMED_GENES, _MOST_NAMED_SAMPLES = 100, 130


def heatmap_size(n_genes: int, n_samples: int, n_bars: int = 0) -> tuple[float, float]:
    """The inches that suit a heat map with `n_bars` annotations."""
    across = max(3.0, 0.098 * n_samples) if n_samples <= _MOST_NAMED_SAMPLES else 8.0
    down = max(2.0, 0.12 * n_genes) if n_genes <= _MOST_NAMED_GENES else 6.0
    width = across + TREE_INCHES + _NAME_INCHES + (LEGEND_INCHES if n_bars else 0)
    return width, down + TREE_INCHES + _NAME_INCHES + BAR_INCHES * n_bars


def gene_grid_size(n_genes: int, labels: Iterable[Hashable]) -> tuple[float, float]:
    """The inches that suit `gene_grid`."""
    lengths = [min(len(label), 30) for label in told_apart(labels, 18)]
    rows, columns = grid_shape(n_genes, len(lengths))
    return min(10.0, max(2.5, 0.5 * len(lengths)) * columns), 1.7 * rows + 0.045 * max(
        lengths
    ) + 0.2


def grid_shape(n_genes: int, n_groups: int) -> tuple[int, int]:
    columns = min(n_genes, 6 if n_groups <= 2 else 4 if n_groups <= 8 else 2)
    return math.ceil(n_genes / columns), columns


def sets_size(n_sets: int) -> tuple[float, float]:
    """The inches that suit each figure of gene sets."""
    return 10.0, 1.3 + 0.42 * n_sets


def partition_size(n_markers: int, n_bars: int) -> tuple[float, float]:
    """The inches that suit `partition`."""
    return 8.5, 2.7 + 0.15 * max(min(n_markers, MOST_MARKERS), 12) + 0.2 * n_bars


def square_grid(n_panels: int) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(n_panels))
    return math.ceil(n_panels / columns), columns


def profiles_size(grid: tuple[int, int], n_points: int) -> tuple[float, float]:
    """The inches that suit `profiles`."""
    rows, columns = grid
    width = min(3.0, max(1.15, 10 / columns))
    below = 1.7 if 0.12 * n_points < width else 0.9  # with room for the names
    return max(5.0, width * columns + 0.4), max(0.9, 0.62 * width) * rows + below


def forest_size(n_studies: int) -> tuple[float, float]:
    """The inches that suit a forest plot."""
    return 5.0, 1.5 + 0.3 * n_studies


def dendrogram_size(n_leaves: int) -> tuple[float, float]:
    """The inches that suit a dendrogram."""
    return max(6.0, 1.2 + 0.1 * n_leaves) if n_leaves <= 160 else 9.0, 5.0


def centroids_size(n_classes: int, n_genes: int) -> tuple[float, float]:
    """The inches that `centroids` needs."""
    return max(6.0, 2.2 + 1.2 * n_classes), max(2.5, 1.2 + 0.16 * n_genes)


def confusion_size(n_classes: int) -> tuple[float, float]:
    """The inches that `confusion` needs."""
    side = max(3.6, 1.8 + 0.4 * n_classes)
    return side + 0.4, side
