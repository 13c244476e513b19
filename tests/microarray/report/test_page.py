"""The report in a real browser."""

import shutil

import pytest
from made_studies import made_study

import microarray as ma

sync_api = pytest.importorskip("playwright.sync_api")

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium is installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    page, problems, requests = browser.new_page(), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    def go(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#search")
        return page

    yield go
    page.close()
    assert problems == []
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def column(page, title):
    place = page.locator("#gene-table th").all_text_contents().index(title) + 1
    return page.locator(f"#gene-table td:nth-child({place})").all_text_contents()


def sort_by(page, title):
    page.locator("#gene-table").get_by_text(title, exact=True).click()


def test_search_sort_and_page_with_hostile_names(open_page, tmp_path):
    data = made_study(labels=(r"$\oops{$", "<b>_case</b>"))
    X = data.X.rename(columns={"g0": MARKUP, "g1": "=1+1", "g2": r"$\bad{$"}, index={"s0": "$^$"})
    X["g199"] = 8.0
    analysis = ma.analyze(ma.Dataset(X, data.samples.set_axis(X.index)), "group", out=tmp_path)
    page, table = open_page(tmp_path / "report.html"), analysis["genes"].ranked()
    assert column(page, "Gene") == table.index[:20].tolist()
    assert page.locator("b, img:not([src^='data:'])").count() == 0
    assert "<b>_case</b>" in page.locator(".answers").inner_text()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    page.click("#next")
    assert column(page, "Gene") == table.index[20:40].tolist()
    changes = table["log2_fold_change"]
    for expected in changes.min(), changes.max():
        sort_by(page, "log2 fold change")
        assert float(column(page, "log2 fold change")[0]) == pytest.approx(expected, rel=0.01)
    for _ in range(2):
        sort_by(page, "limma q")
        assert "" not in column(page, "limma q")

    page.fill("#search", "ONERROR")
    assert column(page, "Gene") == [MARKUP]
    page.fill("#search", "no such gene")
    assert page.inner_text("#shown") == "No gene matches"
    assert "\n'=1+1\t" in (tmp_path / "genes.tsv").read_text(encoding="utf-8")


def test_a_whole_array_makes_a_small_page_with_few_rows(open_page, tmp_path):
    ma.analyze(made_study((4, 4), n_genes=54_675), "group", only="genes", out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 5e6
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("#shown") == "1 to 20 of 54,675"
    page.fill("#search", "g54674")
    assert column(page, "Gene") == ["g54674"]
