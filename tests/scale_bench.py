"""Real matrices whose scale is known, each also in the other forms that it could have come in."""

import warnings

import numpy as np
from public_data import public_file

import microarray as ma

_SUBTYPES = "bhattacharjee chen chowdary garber laiho nutt pomeroy su tomlins west"
_LOGGED_SETS = "alizadeh bittner chiaretti khan rosenwald spellman"

MATRICES = {
    **{f"data/{name}/expression.tsv.gz": "linear" for name in ("alon", "golub", "hedenfalk")},
    **{f"data/{name}/expression.tsv.gz": "log2" for name in _LOGGED_SETS.split()},
    **{f"data/subtypes/{name}/expression.tsv.gz": "log2" for name in _SUBTYPES.split()},
    "formats/all_aml_train.gct": "linear",
    "formats/all_aml_test.res": "linear",
    "formats/data_set_ALL_AML_independent.csv": "linear",
    "formats/GDS507.soft.gz": "linear",
    "formats/E-TABM-631.processedE-TABM-631-processed-data-1721516524.test.txt": "linear",
    "formats/e-mexp-428data_v1.0.data": "linear",
    "formats/pasillaGenes.expression.txt": "counts",
    "formats/Dunham2002.pcl": "log2",
    "formats/GDS100.soft.txt.gz": "log2",
    "formats/GSE14520-GPL571_series_matrix.txt.gz": "log2",
    "formats/GSE42872_series_matrix.txt.gz": "log2",
    "formats/GSE51280_series_matrix.txt.gz": "log2",
    "formats/spellman.cdt.gz": "log2",
    "formats/table_S3.csv": "log2",
    "formats/test_p100.gct": "log2",
    "affymetrix/spikein/rma.tsv.gz": "log2",
    "affymetrix/formats/Test3.rma.tsv.gz": "log2",
    "affymetrix/formats/Hu6800.rma.tsv.gz": "log2",
}
ROUNDINGS = {"none": None, "two decimals": 2, "whole numbers": 0}


def forms(path):
    """For each form of a matrix: its true scale, its rounding, and its values."""
    with warnings.catch_warnings(action="ignore"):
        values = ma.read(public_file(path)).X.to_numpy()
    scales = {MATRICES[path]: values}
    if "log2" in scales:
        scales["linear"] = np.exp2(values)
    elif "counts" in scales:
        scales["log2-counts"] = np.log2(values + 1)
        scales["linear"] = values / values.sum(axis=1, keepdims=True) * 1e6
        scales["log2"] = np.log2(scales["linear"] + 1)
    else:
        scales["log2"] = np.log2(np.maximum(values, 1 if np.nanmin(values) <= 0 else 0))
    for scale, whole in scales.items():
        drawn = np.random.default_rng(0).permutation(whole.shape[1])[:500]
        cuts = [whole, whole[:, :500], whole[:8, drawn]] if whole.shape[1] > 500 else [whole]
        for cut in cuts:
            for rounding, decimals in ROUNDINGS.items():
                yield scale, rounding, cut if decimals is None else cut.round(decimals)
