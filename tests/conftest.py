import matplotlib
import pytest
from hypothesis import settings
from mirror import running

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


@pytest.fixture(scope="session", autouse=True)
def no_other_host(tmp_path_factory):
    """Whatever a test downloads is asked of a server on loopback, which has no files."""
    with running() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MICROARRAY_MIRROR", server.address)
        patch.setenv("MICROARRAY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("microarray.io.download.PAUSES", (0, 0, 0))
        yield


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server of the test's own, and an empty cache in tmp_path / "cache"."""
    with running() as server:
        monkeypatch.setenv("MICROARRAY_MIRROR", server.address)
        monkeypatch.setenv("MICROARRAY_CACHE", str(tmp_path / "cache"))
        yield server
