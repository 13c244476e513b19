"""For a small study: how many samples would find how much."""

from typing import Any

import pandas as pd

from microarray.core.errors import InputError
from microarray.differential.power import power
from microarray.report.setting import Setting

_SMALL_GROUP = 8
_FOLD_CHANGES, _SIZES = (1.5, 2.0, 4.0), (3, 5, 8, 12, 20, 30, 50, 100, 200)


def sample_sizes(setting: Setting, has_findings: bool) -> list[tuple[pd.DataFrame, str]]:
    """A table with its caption, if the study is small or found nothing, and can be a pilot."""
    if setting.model is None or setting.model.sides is None or setting.subject_column:
        return []
    usual = max(2, int(setting.sides.value_counts().quantile(0.5, "lower")))
    if has_findings and usual >= _SMALL_GROUP:
        return []
    sizes = [usual, *(n for n in _SIZES if n > usual)][:5]
    pilot = setting.explored, setting.sides
    given: dict[str, Any] = {"pair": setting.options.pair, "fdr": setting.fdr, "scale": "log2"}
    try:
        shares = {
            f"{fold:g}-fold": [power(*pilot, fold_change=fold, n=n, **given).power for n in sizes]
            for fold in _FOLD_CHANGES
        }
    except InputError:
        return []
    unit = "samples per group" if setting.options.pair is None else "pairs"
    caption = (
        "How many samples would find how much: of the genes that truly change by each ratio, the "
        f"share that would be found at FDR {setting.fdr:g}, given this study's noise. It assumes "
        "that 5% of the genes differ, and plain t-tests; with few samples, limma finds more."
    )
    return [(pd.DataFrame(shares, pd.Index(sizes, name=unit)).map("{:.0%}".format), caption)]
