"""Check the example extension against the Python API and SciPy."""

import embedded
import numpy as np
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

import microarray as ma

golub = ma.datasets.golub()
labels = (golub.samples["class"] == "AML").to_numpy(np.uint8)
count, surprise = embedded.surprise(golub.X.T, labels, 5)
row = ma.overabundance(golub, "class", permutations=99).table.loc[5]
assert_allclose([count, surprise], row[["observed", "surprise"]])

distances = pdist(golub.X)
heights = embedded.average_heights(distances, len(labels))
assert_allclose(heights, linkage(distances, "average")[:, 2])
print(f"{count} genes at TNoM <= 5, surprise {surprise:.1f}; the tree is {heights[-1]:.1f} high")
