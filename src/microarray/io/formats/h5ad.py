"""AnnData's h5ad, which holds samples in rows."""

import warnings
from pathlib import Path

from microarray.dataset import Dataset, import_anndata
from microarray.errors import InputError
from microarray.io import limits
from microarray.io.text import Content


def recognises(start: bytes) -> bool:
    return start.startswith(b"\x89HDF")


def read(content: Content) -> Dataset:
    """Read ``X``, ``obs`` and ``var``, and nothing else that the file may hold."""
    anndata = import_anndata()
    import h5py

    try:
        with h5py.File(content.stream, "r") as file:
            if not {"X", "obs", "var"} <= set(file):
                raise InputError("It lacks X, obs or var, so it is no h5ad file with values.")
            stored = file["X"]
            n_samples, n_genes = stored.shape if hasattr(stored, "shape") else stored.attrs["shape"]
            limits.check_shape(int(n_genes), int(n_samples))
            parts = {key: anndata.io.read_elem(file[key]) for key in ("X", "obs", "var")}
        return Dataset.from_anndata(anndata.AnnData(**parts))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise a dozen kinds
        raise InputError(f"The h5ad file is damaged or truncated ({error}).") from error


def write(dataset: Dataset, path: Path) -> None:
    annotated = dataset.to_anndata()
    for table in annotated.obs, annotated.var:
        table.index = table.index.astype(object)
        if table.index.name in table:
            table.index.name = None
        for title in [title for title in table if table[title].dtype.kind == "O"]:
            if "/" in str(title):
                warnings.warn(
                    f"In h5ad, the column {title!r} is written with | for /.", stacklevel=2
                )
            # Only a categorical can hold both text and gaps in every version of the format.
            column = table[title].astype("category")
            table[title] = column.cat.rename_categories(
                column.cat.categories.map(str).astype(object)
            )
        table.columns = [str(title).replace("/", "|") for title in table]
    annotated.write_h5ad(path)
