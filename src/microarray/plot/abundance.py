"""The figure of an overabundance analysis."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from microarray.differential.overabundance import Overabundance
from microarray.plot.frames import legend_above, panels
from microarray.plot.style import HIGHLIGHT, INK, MUTED, plain


def overabundance(result: Overabundance, *, ax: Axes | None = None) -> Figure:
    """Observed against expected counts of genes by score, and the surprise curve.

    Signal shows as observed counts above the band of permuted labels, at low scores.
    """
    figure, ((counts, curve),) = panels(ax, 1, 2, (10, 4.2))
    table = result.table
    scores = table.index.to_numpy()
    marker = "o" if len(table) <= 40 else None

    counts.fill_between(
        scores,
        table["permuted_low"],
        table["permuted_high"],
        color=MUTED,
        alpha=0.3,
        linewidth=0,
        label="Permuted, 95%",
    )
    counts.plot(table["permuted_mean"], color=MUTED, label="Permuted, mean")
    counts.plot(table["expected"], color=INK, linestyle="--", label="Expected")
    counts.plot(table["observed"], color=HIGHLIGHT, marker=marker, markersize=4, label="Observed")
    # Linear below one gene, so that a count of 0 has a place.
    counts.set_yscale("symlog", linthresh=1, linscale=0.4)
    counts.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    counts.set_ylim(-0.15, 2 * table["observed"].iloc[-1])
    counts.set_ylabel("Genes with this score or better")
    legend_above(counts, title=f"{plain(result.target, 16)} against {plain(result.others, 16)}")

    curve.plot(table["surprise"], color=HIGHLIGHT, marker=marker, markersize=4)
    curve.plot(
        result.threshold,
        result.surprise,
        "o",
        color=INK,
        markersize=8,
        fillstyle="none",
        label=f"Peak: {result.surprise:z,.1f} at {result.threshold}",
    )
    top = max(1, result.surprise)
    curve.set_ylim(-0.03 * top, 1.08 * top)
    curve.set_ylabel("Surprise score")
    legend_above(curve, title=f"p = {result.p_value:.2g}\n({result.verdict})")

    for panel in counts, curve:
        panel.set_xlabel("TNoM score (errors)")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return figure
