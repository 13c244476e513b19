"""The report in a real browser."""

import io
import shutil
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_studies import made_study
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import microarray as ma
from microarray.plot.style import DOWN

sync_api = pytest.importorskip("playwright.sync_api")

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium is installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """An analysis with markup in every kind of name, and its page."""
    data = made_study(labels=(r"$\oops{$", "<b>_case</b>"))
    X = data.X.rename(columns={"g0": MARKUP, "g1": "=1+1", "g2": r"$\bad{$"}, index={"s0": MARKUP})
    X[MARKUP] += 9 * (np.arange(20) >= 10)
    X["g199"] = 8.0
    samples = data.samples.set_axis(X.index).rename(columns={"patient": MARKUP})
    analysis = ma.analyze(ma.Dataset(X, samples), "group", show=MARKUP, only=["data", "genes"])
    sets = pd.DataFrame({"genes": [3]}, pd.Index([MARKUP], name="set"))
    genes = replace(analysis.sections["genes"], shown=[(sets, "")], gene_sets={MARKUP: [1, 5, 150]})
    analysis = replace(analysis, sections={**analysis.sections, "genes": genes})
    return analysis, analysis.save(tmp_path_factory.mktemp("report"))


@pytest.fixture
def open_page(browser):
    page, problems, requests = browser.new_page(), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def go(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#chosen-name:not(:empty)")
        return page

    yield go
    assert page.locator("b, img:not([src^='data:'])").count() == 0
    page.close()
    assert problems == []
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def column(page, title):
    place = page.locator("#gene-table th").all_text_contents().index(title) + 1
    return page.locator(f"#gene-table td:nth-child({place})").all_text_contents()


def sort_by(page, title):
    page.locator("#gene-table thead").get_by_text(title, exact=True).click()


def plot_of(page, name):
    return page.locator(f"#figure-{name} .plot:visible")


def dot_of(plot, color, pick):
    """Where the image has this colour: the place that `pick` chooses among x and y, in the plot."""
    image = imread(io.BytesIO(b64decode(plot.locator("img").get_attribute("src").split(",")[1])))
    height, width, _ = image.shape
    y, x = np.nonzero(np.abs(image[..., :3] - color).max(axis=2) < 0.04)
    inside = (y > 0.15 * height) & (x < 0.99 * width)
    best, box = pick(x[inside], y[inside]), plot.bounding_box()
    return {
        "x": x[inside][best] / width * box["width"],
        "y": y[inside][best] / height * box["height"],
    }


def marked(page):
    return page.locator("#gene-table [aria-current=true] td").first.text_content()


def test_search_sort_and_page(open_page, study):
    page, table = open_page(study[1]), study[0]["genes"].ranked()
    assert column(page, "Gene") == table.index[:15].tolist()
    assert "<b>_case</b>" in page.locator(".answers").inner_text()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    page.click("#next")
    assert column(page, "Gene") == table.index[15:30].tolist()
    changes = table["log2_fold_change"]
    for expected in changes.min(), changes.max():
        sort_by(page, "log2 fold change")
        assert float(column(page, "log2 fold change")[0]) == pytest.approx(expected, rel=0.01)
    for _ in range(2):
        sort_by(page, "q")
        assert "" not in column(page, "q")

    page.fill("#search", "ONERROR")
    assert column(page, "Gene") == [MARKUP]
    page.fill("#search", "no such gene")
    assert page.inner_text("#shown") == "No gene matches"
    assert "\n'=1+1\t" in study[1].with_name("genes.tsv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "lowest"), [("volcano", lambda x, y: x.argmin()), ("ma", lambda x, y: y.argmax())]
)
def test_a_dot_is_named_and_chosen_where_the_image_has_it(open_page, study, name, lowest):
    page, gene = open_page(study[1]), study[0]["genes"].table["log2_fold_change"].idxmin()
    plot = plot_of(page, name)
    page.fill("#search", "no such gene")
    place = dot_of(plot, 0.7 * np.array(to_rgb(DOWN)) + 0.3, lowest)
    plot.hover(position=place)
    assert plot.locator(".tip").text_content().split("\n")[0] == gene
    plot.click(position=place)
    assert marked(page) == page.inner_text("#chosen-name") == gene
    values = study[0].setting.dataset.X[gene]
    shown = page.locator("#chosen-values circle").all_text_contents()
    assert sorted(shown) == sorted(f"{name}: {value:g}" for name, value in values.round(2).items())


def test_the_keyboard_chooses_in_plots_and_in_the_table(open_page, study):
    page, ranked = open_page(study[1]), study[0]["genes"].ranked().index
    volcano = plot_of(page, "volcano")
    assert page.inner_text("#chosen-name") == ranked[0] == MARKUP
    volcano.focus()
    for key in "ArrowRight", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert marked(page) == ranked[2]
    ring = volcano.locator(".chosen").get_attribute("d")

    page.locator("#gene-table tbody tr").first.focus()
    for key in "ArrowDown", "Enter":
        page.keyboard.press(key)
    assert page.inner_text("#chosen-name") == ranked[1]
    assert volcano.locator(".chosen").get_attribute("d") != ring
    page.locator("#gene-table tbody tr").nth(2).click()
    assert volcano.locator(".chosen").get_attribute("d") == ring


def test_a_gene_set_marks_its_genes(open_page, study):
    page = open_page(study[1])
    page.locator("[data-set] button").press("Enter")
    assert sorted(column(page, "Gene")) == ["=1+1", "g150", "g5"]
    assert page.locator("#gene-set option:checked").text_content() == MARKUP
    for name in "volcano", "ma":
        assert plot_of(page, name).locator(".members").get_attribute("d").count("M") == 3
    page.select_option("#gene-set", index=0)
    assert page.inner_text("#shown") == "1 to 15 of 200"
    assert plot_of(page, "ma").locator(".members").get_attribute("d") == ""


def test_a_search_finds_a_set_under_the_one_that_it_copies(open_page, tmp_path):
    data = made_study()
    genes = data.X.columns.tolist()
    data.X.iloc[10:, :12] += 5
    sets = {"first": genes[:12], "twin": genes[2:16], "other": genes[100:120]}
    analysis = ma.analyze(data, "group", only=["genes", "pathways"], gene_sets=sets)
    (copy,) = analysis["pathways"].sets()["similar_to"].dropna().index
    page = open_page(analysis.save(tmp_path))
    rows = page.locator("#pathways tbody tr:visible")
    assert rows.count() == 2
    page.fill("#pathways .find-rows", copy.upper())
    assert rows.count() == 1
    assert rows.locator("details[open] div").text_content() == copy


def test_the_pca_names_samples_and_takes_any_named_columns_colours(open_page, study):
    page = open_page(study[1])
    before = plot_of(page, "pca").locator("img").get_attribute("src")
    page.select_option("#figure-pca select", label=MARKUP)
    plot = plot_of(page, "pca")
    assert plot.locator("img").get_attribute("src") != before
    plot.press("ArrowRight")
    assert plot.locator(".tip").text_content() == f"{MARKUP}\np0"
    ring = plot.locator(".pointed").bounding_box()
    plot.press("Escape")
    page.mouse.move(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    assert plot.locator(".tip:visible").text_content().startswith(MARKUP)


def test_it_reads_without_scripts_on_a_phone_and_in_print(browser, study):
    page = browser.new_page(java_script_enabled=False, viewport={"width": 375, "height": 700})
    page.goto(study[1].as_uri())
    assert column(page, "Gene") == study[0]["genes"].ranked().index[:15].tolist()
    assert page.locator(".controls:visible").count() == 0
    assert page.locator("#figure-pca img:visible").count() == 1
    terms = page.locator("main .terms dt").all_text_contents()
    assert {"limma", "PCA", "q"} < set(terms) and len(set(terms)) == len(terms)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("#figure-p_values img:visible, #methods p:visible").count() == 0
    page.emulate_media(media="print")
    assert page.locator("#methods .more").first.bounding_box()["height"] > 100
    assert page.locator("#gene-table tbody tr:visible").count() == 15
    assert page.locator("nav:visible").count() == 0
    page.close()


@pytest.mark.slow
def test_a_whole_array_makes_a_small_page_with_few_rows(open_page, tmp_path):
    ma.analyze(made_study((4, 4), n_genes=54_675), "group", only="genes", out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 5e6
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("#shown") == "1 to 15 of 54,675"
    page.fill("#search", "g54674")
    assert column(page, "Gene") == ["g54674"]
