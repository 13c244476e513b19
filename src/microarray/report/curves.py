"""The fitted curves of genes over a time, a dose or an age."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints
from microarray.plot.style import called
from microarray.report.setting import Setting

_POINTS = 40


def has_curves(setting: Setting) -> bool:
    """Whether the model takes what is tested as a number, and not as ``factor(dose)``."""
    if setting.design is None or (numbers := setting.tested_numbers) is None:
        return False
    formula = setting.design.formula
    return formula is None or numbers.name in formula.variables.select_dtypes("number")


def fitted_curves(
    setting: Setting, genes: Ints
) -> tuple[pd.DataFrame, pd.Series, pd.Series, dict[Hashable, pd.DataFrame]]:
    """The genes' values, each sample's number and group, and each group's least-squares curves.

    A curve averages the model over its group's samples, and so over their covariates.
    """
    design, numbers = setting.design, setting.tested_numbers
    assert design is not None and numbers is not None
    study, shown = design.study, setting.without_batches().take_genes(genes)
    values, x = shown.X.to_numpy()[study.labelled], numbers[study.labelled].astype(float)
    columns = np.hstack([design.predictors, *(each.columns for each in design.covariates)])
    weights = np.isfinite(values) * (1.0 if design.weights is None else design.weights[:, genes])
    fits = [
        np.linalg.lstsq(columns * root[:, None], np.nan_to_num(y) * root)[0]
        for y, root in zip(values.T, np.nan_to_num(weights.T) ** 0.5, strict=True)
    ]
    groups = pd.Series(np.array(study.labels if study.labels[1:] else [""], object)[study.codes])
    curves = {}
    for label, rows in groups.groupby(groups, sort=False).indices.items():
        grid = np.linspace(x.iloc[rows].min(), x.iloc[rows].max(), _POINTS)
        means = np.tile(columns[rows].mean(axis=0), (_POINTS, 1))
        if (formula := design.formula) is None:
            means[:, 1] = grid - x.mean()
        else:
            table = formula.variables.iloc[np.tile(rows, _POINTS)].reset_index(drop=True)
            table[x.name] = grid.repeat(len(rows))
            made = np.array(formula.columns_of(formula.spec, table), float)
            means[:, : made.shape[1]] = made.reshape(_POINTS, len(rows), -1).mean(axis=1)
        curves[label] = pd.DataFrame(means @ np.transpose(fits), grid)
    names = called(shown.genes.index, shown.genes.get("symbol"))
    return pd.DataFrame(values, columns=names), x, groups, curves
