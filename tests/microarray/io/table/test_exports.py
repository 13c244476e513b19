"""What counters, scanners' software and statistics packages export."""

import format_examples as ex
import pytest
from format_examples import grid, joined, saved
from numpy.testing import assert_array_equal

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")


def assert_is_the_study(data):
    assert (data.X.index.tolist(), data.X.columns.tolist()) == (ex.SAMPLES, ex.GENES)
    assert_array_equal(data.X.T, ex.VALUES)


@pytest.mark.parametrize("at", [1, 4, 8])
@pytest.mark.parametrize(
    "names",
    [
        ["__no_feature", "__ambiguous", "__too_low_aQual", "X__not_aligned"],
        ["no_feature", "alignment_not_unique"],
        ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"],
    ],
)
def test_summary_rows_are_no_genes(tmp_path, names, at):
    rows = [*grid()[:at], *([name, *"9999"] for name in names), *grid()[at:]]
    with pytest.warns(UserWarning, match=f"{len(names)} rows of the read counter's summary"):
        assert_is_the_study(ma.read(saved(tmp_path, joined(rows))))


@pytest.mark.parametrize("annotations", [(), "Code Class"])
def test_nanostring(tmp_path, annotations):
    rows = [["Code Class", "Name", "Accession", *ex.SAMPLES], ["Positive", "POS_A", "E1", *"9999"]]
    rows += [["Endogenous", name, f"NM_{i}", *rest] for i, (name, *rest) in enumerate(grid()[1:])]
    rows += [["Total", "", "", *"9999"]]
    with pytest.warns(UserWarning, match="1 row of control probes: 'POS_A'|'Total'"):
        assert_is_the_study(ma.read(saved(tmp_path, joined(rows, ",")), annotations=annotations))


@pytest.mark.parametrize("title", ["chr", "biotype", "panel"])
def test_a_category_before_the_names_does_not_name_the_genes(tmp_path, title):
    rows = [[title, *grid()[0]], *(["X", *row] for row in grid()[1:])]
    assert_is_the_study(ma.read(saved(tmp_path, joined(rows))))


def with_quantities(form, first, *others):
    header = [form.format(name, q) for name in ex.SAMPLES for q in (first, *others)]
    rows = [[g, *(c for v in row for c in (v, *"7" * len(others)))] for g, *row in grid()[1:]]
    return joined([["gene_id", *header], *rows])


@pytest.mark.parametrize("form", ["{}_{}", "{}.{}", "{} ({})", "{1}-{0}"])
def test_one_of_several_quantities_has_to_be_chosen(tmp_path, form):
    path = saved(tmp_path, with_quantities(form, "TPM", "expected_count", "FPKM"))
    with pytest.raises(ma.InputError, match=r"'TPM', 'expected_count', 'FPKM'.*--quantitation"):
        ma.read(path)
    assert_is_the_study(ma.read(path, quantitation="tpm"))
    assert (ma.read(path, quantitation="expected_count").X == 7).all(axis=None)
    with pytest.raises(ma.InputError, match="No sample has a column of 'RPKM'"):
        ma.read(path, quantitation="RPKM")


def test_any_quantity_can_be_chosen(tmp_path):
    path = saved(tmp_path, with_quantities("{}:{}", "mine", "yours"))
    assert_is_the_study(ma.read(path, quantitation="mine"))


def test_genomestudio_gives_its_betas(tmp_path):
    text = with_quantities("{}.{}", "AVG_Beta", "Intensity", "Signal_A", "Detection Pval")
    with pytest.warns(UserWarning, match="'AVG_Beta' was read"):
        assert_is_the_study(ma.read(saved(tmp_path, text)))


def test_quantitation_is_never_ignored_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="--quantitation was not used"):
        ma.read(saved(tmp_path, ex.gct()), quantitation="TPM")


@pytest.mark.parametrize(
    ("header", "wanted"),
    [
        ("id,Intensity a,LFQ intensity a,Intensity b,LFQ intensity b", "LFQ intensity"),
        ("id,a (raw),a (normalized),b (raw),b (normalized)", "normalized"),
    ],
)
def test_raw_and_normalised_columns_are_not_samples_apiece(tmp_path, header, wanted):
    path = saved(tmp_path, filled(header))
    with pytest.raises(ma.InputError, match="several columns"):
        ma.read(path)
    assert list(ma.read(path, quantitation=wanted).X.index) == ["a", "b"]


@pytest.mark.parametrize("name", ["total_reads", "Library size"])
def test_a_last_row_of_library_sizes_is_no_gene(tmp_path, name):
    with pytest.warns(UserWarning, match="is not a gene"):
        data = ma.read(saved(tmp_path, f"id,S1,S2\ng1,1,2\ng2,3,4\n{name},4,6"))
    assert list(data.X.columns) == ["g1", "g2"]


RESULTS = [
    ",logFC,AveExpr,t,P.Value,adj.P.Val,B",
    ",low,mid,high,top,AveExpr,F,P.Value,adj.P.Val",
    ",baseMean,log2FoldChange,lfcSE,stat,pvalue,padj",
    ",logFC,logCPM,LR,PValue,FDR",
    ",logFC.a,logFC.b,logCPM,F,PValue,FDR",
    "ID,adj.P.Val,P.Value,t,B,logFC,GI,RANGE_START",
    "gene,value_1,value_2,log2(fold_change),test_stat,p_value,q_value",
    "target_id,pval,qval,b,se_b,mean_obs,var_obs,tech_var,sigma_sq",
    "names,scores,logfoldchanges,pvals,pvals_adj",
    "Gene ID,Score(d),Numerator(r),Denominator(s+s0),Fold Change,q-value(%)",
]


def filled(header):
    width = header.count(",")
    return header + "".join(f"\ng{i}" + f",0.{i + 1}" * width for i in range(8))


@pytest.mark.parametrize("header", RESULTS)
def test_a_table_of_results_has_no_samples(tmp_path, header):
    with pytest.raises(ma.InputError, match=r"table of results .* no samples"):
        ma.read(saved(tmp_path, filled(header)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["limma", "sam", "tnom", "t_test", "compare_methods"])
def test_nor_have_our_own_results(tmp_path, method):
    result = getattr(ma, method)(ma.datasets.golub().take_genes(list(range(100))), "class")
    getattr(result, "table", result).to_csv(tmp_path / "genes.csv")
    with pytest.raises(ma.InputError, match="table of results"):
        ma.read(tmp_path / "genes.csv")


@pytest.mark.parametrize("samples", ["S1,S2,S3,S4", "C,D,E,F"])
def test_samples_beside_results_are_read(tmp_path, samples):
    with pytest.warns(UserWarning, match="not taken for samples"):
        data = ma.read(saved(tmp_path, filled(f"{RESULTS[2]},{samples}")))
    assert data.X.index.tolist() == samples.split(",")


@pytest.mark.parametrize("at", [0, 1])
@pytest.mark.parametrize("title", ["TIME", "Time (h)", "dose_mM", "Day"])
def test_a_row_of_times_or_doses_is_a_label(tmp_path, title, at):
    rows = [*grid()[:at], [title, "0", "0.5", "4", "48"], *grid()[at:]]
    with pytest.warns(UserWarning, match="read as sample labels"):
        data = ma.read(saved(tmp_path, joined(rows)))
    assert_is_the_study(data)
    assert data.samples[title].tolist() == [0, 0.5, 4, 48]


@pytest.mark.parametrize("separator", ["\t", ";"])
@pytest.mark.parametrize("corner", ["", "gene"])
@pytest.mark.parametrize("codes", [[0, 0, 1, 1], [1, 2, 3, 4], [0.5, 0.5, 2.5, 2.5]])
def test_an_unnamed_row_of_classes_is_a_label(tmp_path, codes, corner, separator):
    rows = [[corner, *ex.SAMPLES], ["", *map(str, codes)], *grid()[1:]]
    with pytest.warns(UserWarning, match="sample labels: 'line 2'"):
        data = ma.read(saved(tmp_path, joined(rows, separator)))
    assert_is_the_study(data)
    assert data.samples["line 2"].tolist() == codes


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 1, 3], [1, 2, 3]])
@pytest.mark.parametrize(("title", "form"), [("Sample", "S{}"), ("Sample", "{}"), ("Maus", "m{}")])
@pytest.mark.parametrize("wells", [1, 3])
def test_a_long_table_is_refused(tmp_path, order, title, form, wells):
    pairs = [(form.format(s), f"G{g}") for s in range(5, 11) for g in range(8)] * wells
    rows = [["Well", title, "Target", "count"]]
    rows += [[f"A{i}", *pair, str(i * 37 % 101)] for i, pair in enumerate(pairs)]
    with pytest.raises(ma.InputError, match=r"long table|No column names"):
        ma.read(saved(tmp_path, joined([row[i] for i in order] for row in rows)))


def test_crossed_annotations_make_no_long_table(tmp_path):
    rows = [[f"g{i}", f"chr{i % 3}", "+-"[i % 2], *["1.5"] * 4] for i in range(12)]
    data = ma.read(saved(tmp_path, joined([["gene", "chr", "strand", *ex.SAMPLES], *rows])))
    assert data.X.shape == (4, 12)


def test_a_plain_table_with_the_corner_of_mage_tab(tmp_path):
    rows = [["Hybridization REF", *ex.SAMPLES], *grid()[1:]]
    assert_is_the_study(ma.read(saved(tmp_path, joined(rows))))


def test_columns_beside_the_chosen_quantity_are_annotation(tmp_path):
    about = ["Peptide counts (all)", "Peptides", "Mol. weight [kDa]", "Q-value", "iBAQ peptides"]
    header = [f"{kind} {name}" for kind in ("iBAQ", "LFQ intensity") for name in ex.SAMPLES]
    rows = [["Protein IDs", *about, "Sequence length", *header]]
    for i, (gene, *values) in enumerate(grid()[1:]):
        rows.append([gene, "7;2" if i == 3 else "5", "27", "1.5", "0", "9", "80", *"7777", *values])
    with pytest.warns(UserWarning, match="not taken for samples"):
        data = ma.read(saved(tmp_path, joined(rows)), quantitation="LFQ intensity")
    assert_is_the_study(data)


def test_further_marks_of_missing_values(tmp_path):
    text = 'gene,a,b\ng1,Filtered,Filtered\ng2,1.5,"Filtered"\ng3,2.5, Filtered\ng4,Filtered,4.5\n'
    path = saved(tmp_path, text)
    with pytest.warns(UserWarning), pytest.raises(ma.InputError, match="--missing 'Filtered'"):
        ma.read(path)
    values = ma.read(path, missing="Filtered").X.fillna(0)
    assert_array_equal(values, [[0, 1.5, 2.5, 0], [0, 0, 0, 4.5]])
