import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")

collect_ignore = ["reference"]  # Its scripts would run in the search for doctests.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(autouse=True)
def empty_figure_files(request, monkeypatch):
    """In tests of commands and reports, figures are built but not rendered, which takes long."""
    marks = {mark.name for mark in request.node.iter_markers()}
    if request.path.parent.name not in ("cli", "report") or marks & {"slow", "renders"}:
        return

    monkeypatch.setattr("microarray.report.saving._MOST_PROCESSES", 0)
    monkeypatch.setattr(
        "matplotlib.backends.backend_agg.FigureCanvasAgg.print_png", lambda *_: None
    )
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
