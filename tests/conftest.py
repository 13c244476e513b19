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
