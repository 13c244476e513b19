"""The risk score beside glmnet's lasso and ridge, on the same folds. R takes about seven minutes.

A file as the argument keeps R's answers, and they are read from it if it exists.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PUBLIC_DATA, duration, load, print_table, print_title

import microarray as ma
from microarray.classification.folds import make_splits
from microarray.core.parallel import blas_threads

FOLDS, REPEATS = 5, 3
TIMES = {"time": "time", "event": "event"}
GLMNET = r"""
suppressMessages({library(glmnet); library(survival)})
args <- commandArgs(TRUE)
x <- t(as.matrix(read.delim(file.path(args[1], "expression.tsv.gz"), row.names = 1)))
sheet <- read.delim(file.path(args[1], "samples.tsv"), row.names = 1)[rownames(x), ]
y <- Surv(sheet$time + 1, sheet$event)  # glmnet refuses times of 0; only their order counts
folds <- read.delim(args[2])
for (draw in seq_along(folds)) for (fold in sort(unique(folds[[draw]]))) for (alpha in 1:0) {
  test <- folds[[draw]] == fold
  set.seed(draw)
  seconds <- system.time(fit <- cv.glmnet(x[!test, ], y[!test], family = "cox", alpha = alpha))
  score <- predict(fit, x[test, ], s = "lambda.min")[, 1]
  C <- concordance(y[test] ~ score, reverse = TRUE)$concordance
  cat(c("ridge", "lasso")[alpha + 1], draw, fold, C, seconds[[1]] + seconds[[2]], "\n")
}
"""


def glmnet(draws, kept):
    """A row for each fit: the penalty's kind, the draw, the fold, C and processor seconds."""
    with tempfile.TemporaryDirectory() as folder:
        kept = Path(kept or Path(folder, "answers.txt"))
        if not kept.exists():
            folds = np.zeros((sum(map(len, draws[0][0])), len(draws)), int)
            for draw, splits in enumerate(draws):
                for fold, (_, test) in enumerate(splits):
                    folds[test, draw] = fold
            pd.DataFrame(folds).to_csv(sheet := Path(folder, "folds.tsv"), sep="\t", index=False)
            command = ["Rscript", "-", PUBLIC_DATA / "data/rosenwald", sheet]
            kept.write_bytes(subprocess.check_output(command, input=GLMNET.encode()))
        return pd.read_csv(kept, sep=r"\s+", names=["kind", "draw", "fold", "C", "seconds"])


def ours(data, split):
    train, test = map(data.take_samples, split)
    start = time.process_time()
    model = ma.RiskScore().fit(train, **TIMES)
    seconds = time.process_time() - start
    return model.score(test, **TIMES), seconds


if __name__ == "__main__":
    print_title("The risk score beside glmnet")
    data = load("rosenwald")
    events = data.samples["event"].to_numpy()
    draws = [make_splits(FOLDS, events, None, 0, repeat) for repeat in range(REPEATS)]
    peer = glmnet(draws, next(iter(sys.argv[1:]), None))
    assert len(peer) == 2 * FOLDS * REPEATS
    with blas_threads():
        c, seconds = np.mean([ours(data, split) for splits in draws for split in splits], axis=0)
    rows = [("`ma.RiskScore`", f"{c:.3f}", duration(seconds), "1")]
    for kind, own in peer.groupby("kind")[["C", "seconds"]].mean().iterrows():
        cost = duration(own["seconds"]), f"{own['seconds'] / seconds:.0f}"
        rows.append((f"`cv.glmnet`, {kind}", f"{own['C']:.3f}", *cost))
    note = (
        f"On rosenwald (7,399 genes, 240 patients), in {FOLDS} folds drawn {REPEATS} times. C is "
        "the mean over the held-out folds, and glmnet predicts at `lambda.min`. Each fit includes "
        "its tuning, and is timed in processor seconds on one core. The method was chosen on this "
        "study and the two breast studies."
    )
    print_table("Held-out C", ("Model", "C", "One fit", "Relative time"), rows, note)
