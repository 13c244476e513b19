"""The manual's Python examples run: each page's blocks in order, in an empty folder."""

import re
from pathlib import Path

import pytest
from public_data import public_file

import microarray as ma

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The worked study downloads these from GEO, for which the mirror stands in.
DOWNLOADS = {
    "tutorial.md": [("GDS507", "soft", "GDS507.soft.gz"), ("GPL97", "annot", "GPL97.annot.gz")]
}
WHOLE_STUDIES = {"tutorial.md", "report.md"}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name in WHOLE_STUDIES else [])
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
    ids=lambda page: page.name,
)
def test_examples(page, mirror, tmp_path, monkeypatch):
    for accession, folder, name in DOWNLOADS.get(page.name, []):
        mirror.add(accession, folder, name, public_file(f"formats/{name}").read_bytes())
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback give the page's own line numbers.
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], str(page), "exec"), namespace)
    for name, shown_test in namespace.items():
        if name.startswith("test_"):
            shown_test()


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE))
    public = {f"{p.__name__}.{name}" for p in (ma, ma.plot) for name in p.__all__}
    assert public - listed == {"microarray.datasets", "microarray.plot"}
