import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import microarray as ma


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("package", [ma, ma.plot])
def test_public_names_load_are_documented_and_shadow_no_module(package):
    assert all(getattr(package, name).__doc__ for name in package.__all__)
    modules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert modules & set(package.__all__) <= {"datasets", "plot"}


def test_heavy_libraries_load_only_when_used():
    done = python("""
import sys, microarray as ma
golub = ma.datasets.golub()
ma.overabundance(golub, "class"), ma.limma(golub, "class"), ma.cluster(golub), ma.read, ma.discover
print(*{"sklearn", "matplotlib", "anndata", "distributed"} & set(sys.modules))
""")
    assert (done.stdout, done.stderr) == ("\n", "")


@pytest.mark.slow
def test_the_library_is_silent_and_changes_no_global_state():
    done = python("""
import os, random, signal, sys, tempfile, warnings
import matplotlib, numpy as np, scipy.stats, sklearn.cluster, sklearn.svm, threadpoolctl
import microarray as ma

def state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return (random.getstate(), repr(np.random.get_state()), np.geterr(), dict(os.environ), threads,
            dict(matplotlib.rcParams.items()) | {"backend": None}, sklearn.get_config(),
            signal.getsignal(signal.SIGINT))

matplotlib.use("agg")
golub = ma.datasets.golub().take_genes(np.arange(150))
before = state()
with tempfile.TemporaryDirectory() as out:
    ma.analyze(golub, "class", out=out, rng=None)
ma.evaluate(ma.SVM(), golub, "class")
assert state() == before
assert "matplotlib.pyplot" not in sys.modules
""")
    assert (done.stdout, done.stderr) == ("", "")


def test_help_shows_signatures_that_a_person_can_read():
    functions = [getattr(module, name) for module in (ma, ma.plot) for name in module.__all__]
    assert max(len(str(inspect.signature(f))) for f in filter(inspect.isfunction, functions)) < 1200


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("main(['--help'], standalone_mode=False)", {"numpy"}),
        (
            "[main([name, '--help'], standalone_mode=False) for name in main.list_commands(None)]",
            {"scipy.special", "matplotlib", "sklearn"},
        ),
        ("import microarray.cli.analyze, microarray.cli.convert", {"scipy", "matplotlib"}),
        (
            "import microarray.report.sections.genes, microarray.report.page, "
            "microarray.report.sections.trees, microarray.report.commands.predict",
            {"matplotlib"},
        ),
        (
            "from microarray.report.sections import clusters, data, genes",
            {"scipy.stats", "sklearn"},
        ),
    ],
)
def test_a_command_loads_no_heavy_library_that_it_does_not_use(statement, unwanted):
    script = f"import sys; from microarray.cli import main; {statement}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(done.stdout.splitlines()[-1].split())


def test_the_changelog_opens_with_this_version():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    assert changelog.split("\n## ")[1].startswith(ma.__version__)
