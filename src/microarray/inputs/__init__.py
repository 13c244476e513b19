"""Input checks that every analysis shares."""

from microarray.inputs.labels import Labels, Study, as_study, per_sample
from microarray.inputs.matrix import Expression, Matrix, as_matrix
from microarray.inputs.options import check_choice, check_count, check_fraction

__all__ = [
    "Expression",
    "Labels",
    "Matrix",
    "Study",
    "as_matrix",
    "as_study",
    "check_choice",
    "check_count",
    "check_fraction",
    "per_sample",
]
