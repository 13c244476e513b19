import numpy as np
import pytest
from matplotlib.figure import Figure

import microarray as ma

RNG = np.random.default_rng(0)
ARM = np.arange(60) % 2
TIMES = {"time": RNG.exponential(np.where(ARM, 10, 25)).round(), "event": RNG.random(60) < 0.7}


def drawn(groups, **options):
    ax = Figure(layout="constrained").add_subplot()
    ma.plot.kaplan_meier(np.eye(60), groups, **TIMES, **options, ax=ax)
    ax.figure.draw_without_rendering()
    return ax, [text.get_text() for text in ax.texts]


def test_two_groups_get_bands_numbers_at_risk_and_their_statistics():
    ax, (note, _, *rows) = drawn(np.where(ARM, "b", "a"))
    ratio = np.exp(ma.cox(ARM[:, None], **TIMES).iloc[0, :3].to_numpy())
    assert f"p = {ma.log_rank(np.eye(60), ARM, **TIMES).p_value:.2g}\n" in note
    assert "{:.2f} (95% CI {:.2f} to {:.2f}),\nb against a".format(*ratio) in note
    at_risk = [
        [str(sum(TIMES["time"][arm == ARM] >= t)) for t in ax.get_xticks()] for arm in (0, 1)
    ]
    assert rows == ["a", *at_risk[0], "b", *at_risk[1]]
    assert len(ax.collections) == 2 and ax.get_ylabel() == "Survival probability"
    assert all(ax.figure.bbox.contains(*text.get_window_extent().min) for text in ax.texts)


@pytest.mark.parametrize(
    ("groups", "options", "start"),
    [(None, {}, ""), (np.arange(60) % 3, {}, "Log-rank p"), (ARM, {"note": "Mine"}, "Mine")],
)
def test_other_curves_have_no_hazard_ratio(groups, options, start):
    note = drawn(groups, **options)[1][0]
    assert note[:10] == start and "ratio" not in note
