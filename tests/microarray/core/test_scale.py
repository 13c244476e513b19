import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scale_bench import MATRICES, forms
from scipy.stats import zscore

import microarray as ma
from microarray.core.scale import judge_scale

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(8, 400))
LEVELS = RNG.normal(size=400)
LOGS = 8 + 2 * LEVELS + 0.3 * NOISE
DEPTHS = np.repeat([1, 3], 4)[:, None]
COUNTS = RNG.poisson(DEPTHS * 2 ** (6 + 3 * LEVELS + 0.2 * NOISE)).astype(float)
BRIGHT_COUNTS = RNG.poisson(DEPTHS * 2 ** (8 + LEVELS + 0.15 * NOISE)).astype(float)
SHARED_READS = np.where((LEVELS % 0.1 < 0.03) & (COUNTS > 0), RNG.random(COUNTS.shape).round(2), 0)
ALL_SHARED = (COUNTS * (1 + NOISE[::-1] / 30)).round(2)
FPKM = np.where(LEVELS < -1, 0, 2 ** (1 + 3 * LEVELS + 0.3 * NOISE))
M_VALUES = np.where(LEVELS > -0.3, 3, -3) + LEVELS % 1 + 0.3 * NOISE
BETAS = 1 / (1 + 2**-M_VALUES)
RATIOS = 0.5 * LEVELS + 0.4 * NOISE
CPM = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e6
BRIGHT_DECIMALS = BRIGHT_COUNTS * (1 + NOISE[::-1] / 100)

KINDS = {
    "log intensities": (LOGS, "log2"),
    "log intensities with missing values": (np.where(NOISE > 1, np.nan, LOGS), "log2"),
    "whole log intensities": (LOGS.clip(2).round(), None),
    "mass spectrometry": (np.tile(LOGS + 18, 4), "log2"),
    "Ct values, or a few proteins": (LOGS + 18, None),
    "z-scores of samples": (zscore(LOGS, axis=1).round(3), "z-score"),
    "z-scores of genes": (zscore(LOGS, ddof=1).round(3), "z-score"),
    "relative quantities": (2 ** (LOGS - LOGS.max(axis=1, keepdims=True)), "linear"),
    "CPM": (CPM, "linear"),
    "rounded CPM": (CPM.round(), "linear"),
    "intensities cut off at 0": ((DEPTHS * 2**LOGS + 200 * NOISE).round().clip(0), "linear"),
    "log10 of faint intensities": ((LOGS.clip(2) - 1.5) * np.log10(2), None),
    "log ratios": (RATIOS, "log2"),
    "log2(FPKM + 1)": (np.log2(FPKM + 1), "log2"),
    "log2(TPM + 0.001)": (np.log2(FPKM + 0.001), "log2"),
    "logs with a median of 1": (2 ** (1.2 * LEVELS.clip(-9, 2.5)) + 0.1 * abs(NOISE), None),
    "log2(FPKM + 1), with changes in the brightest": (
        np.log2(FPKM * np.where(LEVELS > 1, DEPTHS**2, 1) + 1),
        "log2",
    ),
    "intensities": (2**LOGS, "linear"),
    "rounded intensities": ((2**LOGS).round(), "linear"),
    "rounded intensities of unequal brightness": ((DEPTHS * 2**LOGS).round().clip(40), "linear"),
    "intensities below 0": ((2**LOGS + 60 * NOISE).round(), "linear"),
    "ratios": (2**RATIOS, "linear"),
    "ratios of genes that are much alike": (2 ** (0.1 * LEVELS + 0.15 * NOISE), "linear"),
    "FPKM": (FPKM, "linear"),
    "counts": (COUNTS, "counts"),
    "counts of equal depth": (COUNTS[:4], "counts"),
    "deep counts of nearly equal depth": (
        (DEPTHS**0.1 * 2 ** (11 + LEVELS + 0.4 * NOISE)).round(),
        "counts",
    ),
    "counts without zeros": (BRIGHT_COUNTS, "counts"),
    "noisy counts of equal depth, 0 only in silent genes": (
        (LEVELS > -2) * RNG.poisson(2 ** (10 + LEVELS + 0.6 * NOISE)).astype(float),
        "counts",
    ),
    "expected counts": (COUNTS + SHARED_READS, "counts"),
    "logged counts": (np.log2(COUNTS + 1).round(4), "log2-counts"),
    "logged expected counts": (np.log2(COUNTS + SHARED_READS + 1).round(4), "log2-counts"),
    "logged counts at two decimals": (np.log2(COUNTS + 1).round(2), "log2-counts"),
    "counts that all have decimals": (ALL_SHARED, "counts"),
    "those, logged": (np.log2(ALL_SHARED + 1).round(4), "log2-counts"),
    "bright counts that all have decimals": (BRIGHT_DECIMALS, "linear"),
    "log10 of counts": (np.log10(COUNTS + 1).round(4), "log10-counts"),
    "log10 of whole intensities": (np.log10((2**LOGS).round() + 1).round(5), "log10"),
    "ln of whole intensities": (np.log((2**LOGS).round() + 1).round(4), "ln"),
    "log1p of counts": (np.log1p(COUNTS), "ln-counts"),
    "betas": (BETAS, "beta"),
    "centred intensities": (1000 * NOISE, None),
    "a narrow band": (50 + NOISE, None),
    "nothing": (NOISE * np.nan, None),
    "anything from 0 to 1": (RNG.beta(4, 2, NOISE.shape), None),
    "whole, noisy and uneven": ((DEPTHS * 2 ** (10 + LEVELS + 0.6 * NOISE)).round(), "counts"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_matrix(kind):
    values, scale = KINDS[kind]
    verdict = judge_scale(values)
    assert verdict.name == scale
    assert scale or "--scale" in verdict.reason


@pytest.mark.parametrize(
    ("values", "record", "scale"),
    [
        (RATIOS, "Values are log10 ratios of sample to pool", "log10"),
        (RATIOS, "normalized Log (base 10) ratio", "log10"),
        (RATIOS, "natural logarithm of Cy5/Cy3", "ln"),
        (RATIOS, "log10 ratios were converted to log2", "log2"),
        (RATIOS, "log2 ratios were converted to log10", "log10"),
        (RATIOS, "ranked by -log10 p-value", "log2"),
        (LOGS, "log10 signal", "log2"),
        (2**LOGS, "log10 signal", "linear"),
        (LOGS + 18, "Raw Ct values", "ct"),
        (LOGS + 18, "quantification cycles, normalised to the global mean", "ct"),
        (LOGS + 18, "log2 LFQ intensity", "log2"),
        (LOGS + 12, "expression is 40 - Ct", None),
        (LOGS - 6, "ΔCt against GAPDH", None),
        (LOGS - 6, "delta Ct, on a log2 scale", None),
        (LOGS + 18, "Cq: the cycle at which the signal passes the threshold", "ct"),
        (2**RATIOS, "2^-ddCt", "linear"),
        (RATIOS, "Natural logarithms were standardised. The table holds z-scores", "z-score"),
        (LOGS, "RMA; z-scores served for heat maps", "log2"),
        (COUNTS, "PLIER signal, rounded", "linear"),
        (BRIGHT_COUNTS[:4], "reads were counted by HTSeq", "counts"),
        (KINDS["anything from 0 to 1"][0], "Average Beta", "beta"),
    ],
)
def test_a_record_counts_where_it_fits_the_values(values, record, scale):
    assert judge_scale(values, record).name == scale


def test_a_series_matrix_in_log10_is_converted_once(tmp_path):
    table = pd.DataFrame(RATIOS.T, columns=[f"GSM{i}" for i in range(8)]).rename("p{}".format)
    (tmp_path / "matrix.txt").write_text(
        "!Sample_data_processing" + "\tlog10 ratio" * 8 + "\n!series_matrix_table_begin\n"
        f"{table.to_csv(sep=chr(9), index_label='ID_REF')}!series_matrix_table_end\n"
    )
    data = ma.read(tmp_path / "matrix.txt").take_samples(range(6))
    for ready in ma.prepare(data).dataset, ma.prepare(ma.prepare(data).dataset).dataset:
        assert_allclose(ready.X, RATIOS[:6] * np.log2(10))


@pytest.mark.parametrize("logs", [LOGS, RATIOS])
@pytest.mark.parametrize("odd", [[1], [0, 2, 3, 4, 5, 6, 7]])
def test_an_array_on_another_scale_is_named(logs, odd):
    values = logs.copy()
    values[odd] = 2 ** values[odd]
    with pytest.raises(ma.InputError, match="the values of 'b' look"):
        ma.prepare(pd.DataFrame(values, list("abcdefgh")))


@pytest.mark.parametrize("pair", [(np.log2(FPKM**0.6 + 1), FPKM**0.6), (M_VALUES, BETAS)])
@pytest.mark.parametrize("order", [1, -1])
def test_so_it_is_where_both_scales_have_small_values(pair, order):
    most, odd = pair[::order]
    values = np.vstack([most[:1], odd[1:2], most[2:]])
    with pytest.raises(ma.InputError, match="the values of 'b' look"):
        ma.prepare(pd.DataFrame(values, list("abcdefgh")))


def test_dim_arrays_are_not_on_another_scale():
    assert judge_scale(FPKM**0.6 / DEPTHS).name == "linear"
    assert judge_scale(2 ** (LOGS * 0.7 - 3.5) * DEPTHS**2).name == "linear"


def test_a_failed_library_is_not_on_another_scale():
    assert judge_scale(np.vstack([COUNTS, COUNTS[0] // 500])).name == "counts"
    for empty in 0, np.nan:
        assert judge_scale(np.vstack([BRIGHT_COUNTS, np.full(400, empty)])).name == "counts"


def test_logged_counts_are_prepared_as_the_counts():
    assert_allclose(ma.prepare(np.log2(COUNTS + 1)).dataset.X, ma.prepare(COUNTS).dataset.X)


def test_betas_become_m_values():
    prepared = ma.prepare(BETAS)
    assert_allclose(prepared.dataset.X, M_VALUES)
    assert "M-values" in " ".join(prepared.notes)


@pytest.mark.parametrize(
    ("values", "record", "kind"),
    [
        (LOGS, "", "intensity"),
        (LOGS.clip(5), "", "intensity"),
        (RATIOS, "", "ratio"),
        (2**RATIOS, "", "ratio"),
        (RATIOS, "Slides were read by a scanner", "ratio"),
        (FPKM, "", "sequencing"),
        (FPKM, "MAS5 signal", "intensity"),
        (np.log2(FPKM + 0.001), "", "sequencing"),
        (np.log2(np.tile(CPM[:, CPM.min(axis=0) > 0], 40) / 40), "", "sequencing"),
        (LOGS, "log2 of DESeq2's normalized counts", "sequencing"),
    ],
)
def test_what_was_measured(values, record, kind):
    assert judge_scale(values, record).kind == kind


def test_unequal_depths_do_no_harm_where_counts_pass_for_intensities():
    groups = DEPTHS.ravel() > 1
    assert ma.limma(ma.prepare(BRIGHT_DECIMALS, y=groups).dataset, groups).genes().empty


def test_ct_values_run_the_other_way():
    data = ma.Dataset(pd.DataFrame(34 - LOGS), processing="threshold cycles")
    assert_allclose(ma.prepare(data).dataset.X, LOGS - 34)
    assert_allclose(ma.log2(data, scale="ct", ceiling=30).X, (LOGS - 34).clip(-30))
    assert_allclose(ma.prepare(data, ma.Preparation(ceiling=30)).unfloored.X, LOGS - 34)
    for unsigned in data, data.X:
        with pytest.raises(ma.InputError, match=r"lower (Ct )?is more expression"):
            ma.limma(unsigned, DEPTHS.ravel() > 1)


GROUPS = list("aaaabbbb")


def test_limma_and_the_report_follow_the_trend_of_what_was_sequenced():
    data = ma.Dataset(pd.DataFrame(CPM), pd.DataFrame({"group": GROUPS}))
    report = ma.analyze(data, "group", only=["data", "genes"], n_jobs=1)
    logs = ma.prepare(data, y="group").dataset
    with_trend, without = (ma.limma(logs, "group", trend=t).table["p_value"] for t in (True, False))
    assert not np.allclose(with_trend, without, equal_nan=True)
    assert_allclose(ma.limma(logs, "group").table["p_value"], with_trend)
    assert_allclose(report.sections["genes"].result.limma.table["p_value"], with_trend)
    assert "limma-trend" in " ".join(report.sections["data"].paragraphs)
    for others in LOGS, COUNTS:
        assert np.ndim(ma.limma(others, GROUPS).prior_variance) == 0


def test_z_scores_are_left_as_they_are_and_the_report_says_so():
    values = pd.DataFrame(zscore(LOGS, axis=1))
    data = ma.Dataset(values, pd.DataFrame({"group": GROUPS}), processing="natural logarithms")
    report = ma.analyze(data, "group", only=["genes"], n_jobs=1)
    assert_allclose(report.setting.dataset.X, values)
    assert "in standard deviations" in report.cautions[0].text


@pytest.mark.parametrize("test", [ma.limma, ma.compare_methods])
def test_methods_agree_on_the_scale(test):
    with pytest.raises(ma.InputError, match=r"ma\.log2"):
        test(2**LOGS, GROUPS)
    log10 = pd.DataFrame(LOGS * np.log10(2))
    for result in (
        test(log10, GROUPS, scale="log10"),
        test(ma.Dataset(log10, processing="log10 signal"), GROUPS),
    ):
        assert_allclose(result.table["log2_fold_change"], LOGS[4:].mean(0) - LOGS[:4].mean(0))


def test_counts_take_no_floor_in_a_report():
    data = ma.Dataset(pd.DataFrame(COUNTS), pd.DataFrame({"group": GROUPS}))
    with pytest.raises(ma.InputError, match="--floor and --ceiling do not apply"):
        ma.analyze(data, "group", preparation=ma.Preparation(floor=5), only=["genes"])


def test_only_ratios_are_tested_in_gene_sets_without_groups():
    genes = [f"G{i}" for i in range(400)]
    sets = {"some": genes[:30]}
    assert len(ma.gene_set_test(pd.DataFrame(RATIOS, columns=genes), sets=sets).table) == 1
    for values in LOGS, COUNTS, zscore(LOGS, axis=1):
        with pytest.raises(ma.InputError, match="needs log ratios"):
            ma.gene_set_test(pd.DataFrame(values, columns=genes), sets=sets)


@pytest.mark.slow
@pytest.mark.parametrize("path", MATRICES)
def test_no_real_matrix_is_taken_wrongly(path):
    for scale, rounding, values in forms(path):
        # Rounding may leave too little to tell by: whole numbers, or a single digit.
        is_coarse = rounding == "whole numbers" or (
            rounding == "two decimals" and np.nanmedian(abs(values)) < 0.1
        )
        name = judge_scale(values).name
        # A question is never wrong, but a matrix as it was published must need none.
        may_ask = is_coarse or scale != MATRICES[path]
        is_harmless = (scale, rounding, name) == ("linear", "whole numbers", "counts")
        assert name == scale or (name is None and may_ask) or is_harmless
