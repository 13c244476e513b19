"""The saved model: a zip of JSON and raw numbers, in which nothing can run."""

import itertools
import json
import tempfile
import zipfile
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from microarray.classification.inspection import steps_of
from microarray.classification.model import Model
from microarray.classification.model_steps import describe, rebuild
from microarray.classification.selection import SelectGenes
from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.labels import is_numbering
from microarray.preprocessing.pipeline import Recipe

FORMAT = "microarray-model"
VERSION = 2
MODEL_FILE = "model.zip"  # its name in a folder of results

_HEADER = "model.json"
_NUMBERS = "<f8"
_MOST_STEPS = 10
# What zipfile, json and the checks raise on a file that is not what it claims.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_model(estimator: Any, path: str | PathLike[str], *, recipe: Recipe | None = None) -> None:
    """Save a fitted classifier in a versioned file that holds no pickle.

    The file appears whole or not at all, and the same model gives the same bytes. An SVM's file
    holds its support vectors, which are training samples' expression values.

    Parameters
    ----------
    estimator : ShrunkenCentroids, ShrunkenCentroidsCV or SVM
        Or a ``Pipeline`` of `SelectGenes` and one of them, a fitted search over either, or a
        loaded model.
    path : str or path
        By custom it ends in ``.zip``.
    recipe : Recipe, optional
        The ``recipe`` of the `prepare` whose ``dataset`` the estimator was fitted on. New samples
        are then prepared in the same way.
    """
    if isinstance(estimator, Model):
        estimator, recipe = estimator.estimator, recipe or estimator.recipe
    if not isinstance(recipe, Recipe | None):
        raise InputError(f"recipe must be ma.prepare(...).recipe, not a {type(recipe).__name__}.")
    steps = list(steps_of(estimator)) or [estimator]
    described = [describe(step) for step in steps]
    _check_chain(steps, recipe)
    members = {}
    for number, (fields, arrays) in enumerate(described):
        fields["arrays"] = {name: list(array.shape) for name, array in arrays.items()}
        for name, array in arrays.items():
            members[f"{number}/{name}"] = np.asarray(array, _NUMBERS).tobytes()
    header = {
        "format": FORMAT,
        "format_version": VERSION,
        "microarray_version": version("microarray-core"),
        "array_layout": "STEP/NAME: little-endian float64, row by row",
        "steps": [fields for fields, _ in described],
        "recipe": recipe and recipe.to_json(),
    }
    _write(Path(path), {_HEADER: json.dumps(header, allow_nan=False).encode(), **members})


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that `save_model` or ``microarray classify`` saved, in any release so far.

    A stranger's file is safe to open: nothing in it runs, every shape is checked, and it takes
    memory in proportion to its size.

    Returns
    -------
    Model
        With ``predict``, ``predict_proba`` and ``table``, and the fitted ``estimator``.
    """
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                _check_members(archive, Path(path).stat().st_size)
                return _read(archive)
        except _DAMAGE as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{str(path)!r} can't be opened as a model: {problem}.") from error


def _write(path: Path, members: dict[str, bytes]) -> None:
    if not path.parent.is_dir():
        raise InputError(f"The folder {str(path.parent)!r} does not exist.")
    with tempfile.TemporaryDirectory(prefix=".microarray-", dir=path.parent) as folder:
        with zipfile.ZipFile(draft := Path(folder, "model"), "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        draft.replace(path)


def _check_members(archive: zipfile.ZipFile, size: int) -> None:
    members = archive.infolist()
    if _HEADER not in archive.namelist():
        raise ValueError(f"it holds no {_HEADER}")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it was repacked with compression")
    if sum(max(member.file_size, member.compress_size) for member in members) > size:
        raise ValueError("it claims to hold more than it does")


def _read(archive: zipfile.ZipFile) -> Model:
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise ValueError("it is of another format")
    if header["format_version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"its format is version {header['format_version']!r}, and this release reads "
            f"versions 1 to {VERSION}. Upgrade microarray"
        )
    steps = [
        rebuild(fields, partial(_array, archive, number, fields["arrays"]))
        for number, fields in enumerate(header["steps"][: _MOST_STEPS + 1])
    ]
    recipe = None if header["recipe"] is None else Recipe.from_json(header["recipe"])
    _check_chain(steps, recipe)
    estimator = steps[0] if len(steps) == 1 else make_pipeline(*steps)
    return Model(estimator, recipe, str(header["microarray_version"]))


def _array(
    archive: zipfile.ZipFile, number: int, shapes: Any, name: str, wanted: tuple[int | None, ...]
) -> Floats:
    array = np.frombuffer(archive.read(f"{number}/{name}"), _NUMBERS).reshape(shapes[name])
    if array.ndim != len(wanted) or any(
        length not in (None, found) for length, found in zip(wanted, array.shape, strict=True)
    ):
        raise ValueError(f"its array {name!r} has the wrong shape")
    return array.astype(np.float64)


def _check_chain(steps: list[Any], recipe: Recipe | None) -> None:
    """Each step must take the genes that the one before it gives."""
    selects = [isinstance(step, SelectGenes) for step in steps]
    if not 1 <= len(steps) <= _MOST_STEPS or selects[-1] or not all(selects[:-1]):
        raise InputError(f"A model is one classifier, after up to {_MOST_STEPS - 1} SelectGenes.")
    if recipe and [str(gene) for gene in steps[0].genes_in_] != recipe.genes.tolist():
        raise InputError("The estimator was not fitted on the genes that the recipe gives.")
    for selector, step in itertools.pairwise(steps):
        given, taken = selector.get_feature_names_out().tolist(), step.genes_in_
        if len(given) != len(taken) or not (is_numbering(taken) or given == taken.tolist()):
            raise InputError("A step was not fitted on the genes that the one before it chooses.")
