"""AnnData's h5ad, which holds samples in rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from microarray.core.dataset import UNS_KEY, Dataset, import_anndata
from microarray.core.errors import InputError, listed, note
from microarray.io import limits
from microarray.io.text import Content


def recognises(start: bytes) -> bool:
    return start.startswith(b"\x89HDF")


def read(content: Content) -> Dataset:
    """Read ``X``, ``obs``, ``var`` and the scale, and nothing else that the file may hold."""
    anndata = import_anndata()
    import h5py

    try:
        with h5py.File(content.stream, "r") as file:
            if not {"X", "obs", "var"} <= set(file):
                raise InputError("It lacks X, obs or var, so it is not an h5ad file with values.")
            stored = file["X"]
            shape = stored.attrs.get("shape", stored.attrs.get("h5sparse_shape"))
            n_samples, n_genes = stored.shape if shape is None else shape
            limits.check_shape(int(n_genes), int(n_samples))
            if "encoding-type" in file.attrs:
                parts = {key: anndata.io.read_elem(file[key]) for key in ("X", "obs", "var")}
                notes = [key for key in (UNS_KEY, "log1p") if key in file.get("uns", ())]
                parts["uns"] = {key: anndata.io.read_elem(file["uns"][key]) for key in notes}
                return Dataset.from_anndata(anndata.AnnData(**parts))
        # Before anndata 0.8, a column's categories were kept in other parts of the file.
        return Dataset.from_anndata(anndata.read_h5ad(content.stream))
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
        if slashed := [title for title in table if "/" in str(title)]:
            note(f"In h5ad, {listed(slashed)} is written with | for /.")
        table.columns = [str(title).replace("/", "|") for title in table]
        for title in table:
            table[title] = _storable(table[title])
    annotated.write_h5ad(path)


def _storable(column: pd.Series) -> pd.Series:
    """The column in a type that every version of the format has. Dates become ISO text."""
    if column.dtype == object:
        column = column.convert_dtypes(convert_string=False)
    if column.dtype.kind in "biu":
        return column
    if column.dtype.kind == "f":
        return column.astype(np.float64)
    # Only a categorical can hold both text and missing values.
    if column.dtype != "category":
        column = column.astype(str).where(column.notna()).astype("category")
    levels = column.cat.categories
    if levels.dtype.kind in "biuf":
        plain = pd.Index(np.array(levels.tolist()))
    else:
        plain = levels.astype(str).astype(object)
    codes = column.cat.codes.to_numpy()
    return pd.Series(pd.Categorical.from_codes(codes, plain, column.cat.ordered), column.index)
