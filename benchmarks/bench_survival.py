"""Cox models for every gene, beside a loop over R's coxph."""

import numpy as np
from harness import SPEED_COLUMNS, best_time, load, print_table, print_title, r_time, speed_row

import microarray as ma

SETUP = """
library(survival)
set <- load_set("rosenwald")
y <- Surv(set$samples$time, set$samples$event)
"""
TIMES = {"time": "time", "event": "event"}

if __name__ == "__main__":
    print_title("Survival")
    data = load("rosenwald")
    covariates = np.array(data.X.iloc[:, :2])
    rows = [
        speed_row(
            "`ma.cox`",
            best_time(lambda: ma.cox(data, **TIMES), 10),
            "a loop over `coxph`",
            r_time(SETUP, "apply(set$x, 1, function(gene) coef(coxph(y ~ gene)))", repeats=1),
        ),
        speed_row(
            "`ma.cox`, two covariates",
            best_time(lambda: ma.cox(data, **TIMES, covariates=covariates)),
            "a loop over `coxph`",
            r_time(
                SETUP + "z <- t(set$x[1:2, ])",
                "apply(set$x, 1, function(gene) coef(coxph(y ~ z + gene)))",
                repeats=1,
            ),
        ),
    ]
    note = (
        "On rosenwald: 7,399 genes, 240 patients and 138 deaths, with many tied times. Reading is "
        "not timed. The covariates are the first two genes."
    )
    print_table("Speed", SPEED_COLUMNS, rows, note)
