"""Save a model of each kind, with its answers, for every later release to open.

Run it once for each new version of the format, with tests/ on PYTHONPATH. The
 files of earlier versions never change.
"""

import tempfile
from pathlib import Path

import affymetrix_examples as scans
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import microarray as ma
from microarray.classification.model_file import VERSION

folder = Path(__file__).parent / f"models_v{VERSION}"
folder.mkdir()

rng = np.random.default_rng(0)
codes = np.arange(30) % 3
logs = rng.normal(8, 2, 40) + rng.normal(size=(30, 40)) + 2 * (np.arange(40) % 8 == codes[:, None])
X = pd.DataFrame((2**logs).round(), [f"s{i}" for i in range(30)], [f"p{i}" for i in range(40)])
genes = pd.DataFrame({"symbol": [f"G{i % 32}" for i in range(40)]}, X.columns)
incomplete = X.mask(rng.random(X.shape) < 0.04)
three = np.array(["liver", "lung", "skin"])[codes[:24]]
two = (codes[:24] == 0).astype(int)
everything = ma.Preparation(
    floor=20, ceiling=8000, normalize="quantile", collapse="mean", top=25, impute=True, neighbours=3
)
MODELS = {
    "centroids": (ma.ShrunkenCentroids(1, priors="equal"), three, None),
    "centroids_cv": (ma.ShrunkenCentroidsCV(8), three, everything),
    "centroids_counts": (ma.ShrunkenCentroids(1), two, ma.Preparation(scale="counts")),
    "centroids_levelled": (ma.ShrunkenCentroids(1), three, ma.Preparation(normalize="level")),
    "centroids_floor": (ma.ShrunkenCentroids(1), two, ma.Preparation(floor=150, normalize="level")),
    "pairs": (ma.TopScoringPairs(), three, ma.Preparation()),
    "svm_linear": (ma.SVM(), two, ma.Preparation(collapse="max_mean")),
    "svm_poly": (ma.SVM("poly"), three, ma.Preparation()),
    "select_svm_rbf": (make_pipeline(ma.SelectGenes(k=10), ma.SVM("rbf")), three, ma.Preparation()),
    "risk_score": (ma.RiskScore(), (codes[:24] + np.arange(24) / 20, [1] * 24), ma.Preparation()),
}

new = incomplete[24:].copy()
new.loc["dim"], new.loc["mixed_up"] = new.iloc[0] / 8, new.iloc[1].to_numpy()[::-1]
new.loc["logged"] = np.log2(new.iloc[2])
new.to_csv(folder / "new_samples.tsv", sep="\t")
for name, (estimator, y, preparation) in MODELS.items():
    training, recipe = ma.Dataset(incomplete[:24], genes=genes), None
    if preparation:
        prepared = ma.prepare(training, preparation)
        training, recipe = prepared.dataset, prepared.recipe
    ma.save_model(estimator.fit(training, y), folder / f"{name}.zip", recipe=recipe)
    ma.load_model(folder / f"{name}.zip").table(new).to_csv(folder / f"{name}.tsv", sep="\t")

with tempfile.TemporaryDirectory() as raw:
    paths = [Path(raw, f"a{i}.CEL") for i in range(8)]
    for i, path in enumerate(paths):
        path.write_bytes(scans.binary_cel(scans.intensities(i, 2 * (i % 2))))
    (layout := Path(raw, "Tiny.CDF")).write_bytes(scans.binary_cdf())
    prepared = ma.prepare(ma.rma(paths, cdf=layout))
(folder := folder / "rma").mkdir()
fitted = ma.ShrunkenCentroids(1).fit(prepared.dataset, np.arange(8) % 2)
ma.save_model(fitted, folder / "model.zip", recipe=prepared.recipe)
(folder / "new.CEL").write_bytes(scans.binary_cel(scans.intensities(99, 1)))
model = ma.load_model(folder / "model.zip")
model.table(ma.rma(folder / "new.CEL", model.recipe.rma)).to_csv(folder / "model.tsv", sep="\t")
