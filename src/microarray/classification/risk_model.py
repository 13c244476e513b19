"""A saved risk score, which takes new samples by the routes of any saved model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.classification.base import Classes, checked_matrix
from microarray.classification.model import Model
from microarray.classification.risk_score import RISK_GROUPS, risk_groups
from microarray.core.arrays import Floats
from microarray.core.errors import counted
from microarray.core.matrix import Expression
from microarray.io.affymetrix.rma import as_fitted


@dataclass(frozen=True, eq=False, repr=False)
class RiskModel(Model):
    """What `load_model` returns for a `RiskScore`. Its methods take the keywords of `Model`'s.

    Samples from another platform get a rule of gene pairs, which learned to tell the training
    patients' risk groups apart. With ``standardize=True`` they get the model's own weights.
    """

    @property
    def classes_(self) -> Classes:
        return RISK_GROUPS.categories.to_numpy()

    def predict(self, X: Expression, **options: bool) -> Floats:
        """Each sample's score."""
        self._check_calls(table := self.table(X, **options))
        return table["score"].to_numpy()

    def table(self, X: Expression, **options: bool) -> pd.DataFrame:
        """By sample: ``score``, ``risk_group``, and what was found of it, as in `Model.table`.

        ``rule`` is "own", "pairs" or "standardized". Scores of different rules are not in the same
        units, but each is above the model's cut for a high risk.
        """
        numbers, found = self._calls(X, "predict", **options)
        cut, is_scored = self.estimator.cut_, found["rule"].notna().to_numpy()
        scores = numbers[:, 1] + cut * (found["rule"] == "pairs").to_numpy()
        if options.get("standardize"):
            scores, found["missing_genes"] = self._standardized(X)
            found.loc[is_scored, "rule"] = "standardized"
        found.insert(0, "risk_group", risk_groups(np.where(is_scored, scores > cut, -1)))
        found.insert(0, "score", np.where(is_scored, scores, np.nan))
        return found

    def _standardized(self, X: Expression) -> tuple[Floats, Any]:
        """The scores, with the training patients' spread, and how many genes each sample lacks."""
        raw = checked_matrix(as_fitted(X, self.recipe.rma if self.recipe else None))
        model, transfer, ranked = self.estimator, self.transfer, self._ranked(raw, True)
        assert transfer is not None and ranked is not None
        places = transfer.genes.get_indexer(pd.Index(transfer.probes))
        z = (ranked.ranks - transfer.rule.centre) / np.maximum(transfer.rule.spread, 1e-12)
        z = np.where(places < 0, np.nan, z[:, places])[:, model.support_]
        scores = np.nan_to_num(z) @ (model.coef_ * model.spread_)[model.support_]
        return scores * model.score_spread_ / (scores.std() or 1), np.isnan(z).sum(axis=1)

    def _headline(self) -> str:
        genes = counted(len(self.genes), "gene")
        text = f"RiskScore of {genes}; the risk is high above {self.estimator.cut_:.3g}."
        return text if self.recipe is None else f"{text}\n{self.recipe!r}"
