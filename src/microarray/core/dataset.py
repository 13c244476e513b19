"""An expression matrix with what is known of its samples and genes."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.gene_names import find_genes, symbols_of
from microarray.core.names import as_list, as_text, by_name
from microarray.core.options import check_choice
from microarray.core.origin import Origin
from microarray.core.results import as_html
from microarray.core.scale import SCALES, Scale
from microarray.core.scans import Scans

UNS_KEY = "microarray"
SAW_LABELS = "Batches were removed with the labels."  # in a Dataset's `processing`
OUTDATED = Scale(None)  # the values have changed since their scale and record were noted
_WITNESSES = 100  # genes: enough that a subset keeps some, and few enough to cost nothing


@dataclass(frozen=True, eq=False)
class Stamp:
    """A scale, with some genes' values to show whether a table is still the one it describes."""

    scale: Scale
    genes: Any
    values: Any

    @classmethod
    def of(cls, table: pd.DataFrame, scale: Scale) -> "Stamp":
        some = table.iloc[:, :: 1 + table.shape[1] // _WITNESSES]
        return cls(scale, as_text(some.columns).to_numpy(), _distinct(some))

    @classmethod
    def from_uns(cls, annotated: Any) -> "Stamp | None":
        kept = annotated.uns.get(UNS_KEY)
        if not isinstance(kept, Mapping) or str(kept.get("scale")) not in SCALES:
            return None
        if "log1p" in annotated.uns and kept["scale"] in ("linear", "counts"):
            return None  # scanpy has taken logarithms since, and its note holds
        scale = Scale(*(str(kept.get(key, "")) for key in ("scale", "reason", "kind")))
        return cls(scale, *(np.ravel(kept.get(key, [])) for key in ("genes", "values")))

    def to_uns(self) -> dict[str, Any]:
        name, reason, kind = astuple(self.scale)
        witnesses = {"genes": self.genes, "values": self.values}
        return {UNS_KEY: {"scale": name, "reason": reason, "kind": kind, **witnesses}}

    def scale_of(self, table: pd.DataFrame) -> Scale:
        """The scale, if `table` has the same values: in any order, renamed, or only a part."""
        named = np.flatnonzero(table.columns.isin(self.genes))
        for values in _distinct(table.iloc[:, named]), Stamp.of(table, self.scale).values:
            if 2 * np.isin(values, self.values).sum() > len(values):
                return self.scale
        return OUTDATED


def _distinct(table: pd.DataFrame) -> Any:
    """In single precision, to which AnnData's users often convert."""
    with np.errstate(over="ignore"):
        cells = pd.to_numeric(table.to_numpy().ravel(), errors="coerce").astype(np.float32)
    return np.unique(cells[~np.isnan(cells)])


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Dataset:
    """Expression values with a sample sheet and gene annotations.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_genes)
    samples : DataFrame, optional
        One row per sample, indexed like the rows of ``X``.
    genes : DataFrame, optional
        One row per gene, indexed like the columns of ``X``.
    processing : str, optional
        What the source says of the values, such as a GEO record's "log10 ratios". It is evidence
        of their scale.
    scans : Scans, optional
        Of values that were read from CEL files: their ``rle`` and ``nuse``, and RMA's ``fit``.
    scale : {"linear", "counts", "log2", "ln", "log10", "z-score", "ct", "beta", ...}, optional
        What the values are. Readers set it, and so does each step that changes it.
    origin : Origin, optional
        Of a GEO record: its ``title``, ``platform`` and ``organism``, and the ``downloads``.
    """

    X: pd.DataFrame
    samples: pd.DataFrame
    genes: pd.DataFrame
    processing: str
    scans: Scans | None
    origin: Origin
    _stamp: Stamp | None = None

    def __init__(
        self,
        X: pd.DataFrame,
        samples: pd.DataFrame | None = None,
        genes: pd.DataFrame | None = None,
        processing: str = "",
        scans: Scans | None = None,
        scale: str | Scale | None = None,
        origin: Origin | None = None,
        _stamp: Stamp | None = None,
    ) -> None:
        if not isinstance(X, pd.DataFrame):
            raise InputError(f"X must be a DataFrame of samples × genes, not {type(X).__name__}.")
        if scale is not None and not isinstance(scale, Scale):
            scale = Scale(check_choice(scale, "scale", SCALES))
        stamp = Stamp.of(X, scale) if scale and scale.name else _stamp
        vars(self).update(
            X=X, processing=processing, scans=scans, origin=origin or Origin(), _stamp=stamp
        )
        for name, table, index in ("samples", samples, X.index), ("genes", genes, X.columns):
            if table is not None and not table.index.equals(index):
                raise InputError(f"The rows of `{name}` must be the {name} of X, in X's order.")
            object.__setattr__(self, name, pd.DataFrame(index=index) if table is None else table)

    @property
    def scale(self) -> str | None:
        """Such as "log2", "linear" or "counts"; None where nothing has settled it."""
        known = known_scale(self)
        return known.name if known else None

    def with_values(self, X: pd.DataFrame, **changes: Any) -> "Dataset":
        """With other values on the same scale, and any other `changes`."""
        known = known_scale(self)
        scale = changes.setdefault("scale", known)
        is_converted = known.name != "log2" if known else X is not self.X
        if is_converted and getattr(scale, "name", scale) == "log2":
            # The record's units are gone.
            changes["processing"] = SAW_LABELS if SAW_LABELS in self.processing else ""
        return replace(self, X=X, **changes)

    @property
    def T(self) -> "Dataset":
        """Genes × samples, with the annotations exchanged too: to cluster or map genes."""
        return self.with_values(self.X.T, samples=self.genes, genes=self.samples, scans=None)

    def take_samples(self, rows: ArrayLike) -> "Dataset":
        """Some of the samples, by position, name or mask. A Series mask is matched by name."""
        positions = _positions(rows, self.X.index, "sample")
        values = self.X.to_numpy().T.take(positions, axis=1).T
        X = pd.DataFrame(values, self.X.index[positions], self.X.columns, copy=False)
        return self.with_values(X, samples=self.samples.iloc[positions])

    def take_genes(self, columns: ArrayLike) -> "Dataset":
        """Some of the genes, by position, name, symbol or mask. A symbol takes all its probes.

        A Series mask is matched by name.
        """
        if np.ndim(columns) == 1 and pd.api.types.infer_dtype(pd.Series(columns)) == "string":
            wanted = as_list(columns)
            found = find_genes(wanted, self.X.columns, symbols_of(self.genes))
            if unknown := [name for name, own in zip(wanted, found, strict=True) if not len(own)]:
                raise InputError(f"No gene is called {listed(unknown)}.")
            columns = np.concatenate([np.empty(0, np.intp), *found])
        positions = _positions(columns, self.X.columns, "gene")
        return self.with_values(self.X.iloc[:, positions], genes=self.genes.iloc[positions])

    def to_anndata(self) -> Any:
        """A copy as an AnnData, with `samples` as its ``obs`` and `genes` as its ``var``."""
        obs, var = (t.set_axis(t.index.astype(str)).copy() for t in (self.samples, self.genes))
        uns = self._stamp.to_uns() if self._stamp and self.scale else None
        return import_anndata().AnnData(self.X.to_numpy(np.float64, copy=True), obs, var, uns)

    @classmethod
    def from_anndata(cls, annotated: Any, layer: str | None = None) -> "Dataset":
        """A copy of an AnnData's ``X``, or of one of its layers, with its ``obs`` and ``var``."""
        layers = [name for name in annotated.layers if name is not None]
        if (annotated.X is None) if layer is None else (layer not in layers):
            raise InputError(f"The AnnData has no {layer or 'X'!r}. Its layers: {listed(layers)}.")
        table = anndata_table(annotated, layer)
        values = np.array(table.to_numpy(), dtype=np.float64, order="F")
        X = pd.DataFrame(values, table.index, table.columns, copy=False)
        record, stamp = "" if layer else anndata_record(annotated), Stamp.from_uns(annotated)
        return cls(X, annotated.obs.copy(), annotated.var.copy(), record, _stamp=stamp)

    def __repr__(self) -> str:
        n_samples, n_genes = self.X.shape
        return (
            f"Dataset: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}\n"
            f"  sample columns: {listed(self.samples.columns, 12) or 'none'}\n"
            f"  gene columns: {listed(self.genes.columns, 12) or 'none'}"
        )

    def _repr_html_(self) -> str:
        corners = {"X": self.X.iloc[:5, :8], "samples": self.samples, "genes": self.genes}
        return as_html(repr(self), {name: part.iloc[:5, :12] for name, part in corners.items()})


def known_scale(X: Any, table: pd.DataFrame | None = None) -> Scale | None:
    """The scale that a Dataset carries, or an AnnData whose values are `table`."""
    if isinstance(X, Dataset):
        return X._stamp.scale_of(X.X) if X._stamp else None
    stamp = Stamp.from_uns(X) if is_anndata(X) else None
    return stamp.scale_of(anndata_table(X) if table is None else table) if stamp else None


def anndata_record(annotated: Any) -> str:
    """What scanpy's ``log1p`` has noted of an AnnData's ``X``, in a record's words."""
    noted = annotated.uns.get("log1p")
    return f"log base {noted.get('base') or 'e'}" if isinstance(noted, Mapping) else ""


def _positions(chosen: Any, names: pd.Index, noun: str) -> Ints:
    if np.ndim(chosen) != 1:
        raise InputError(f"Choose {noun}s by a mask, or by a list of positions or names.")
    given = pd.Series(chosen)
    kind = pd.api.types.infer_dtype(given)
    if kind == "boolean":
        matched = by_name(given, names, "The mask", noun) if isinstance(chosen, pd.Series) else None
        given = given if matched is None else matched
        if len(given) != len(names):
            raise InputError(f"The mask has {len(given):,} values for {counted(len(names), noun)}.")
        return np.flatnonzero(given.to_numpy(bool, na_value=False))
    if kind == "integer" or given.empty:
        if len(outside := given[(given < -len(names)) | (given >= len(names))]):
            raise InputError(f"Position {listed(outside)} is past the {counted(len(names), noun)}.")
        return np.arange(len(names))[given.to_numpy(np.intp)]
    if len(unknown := given[~given.isin(names)]):
        raise InputError(f"No {noun} is called {listed(unknown)}.")
    return names.get_indexer_for(pd.Index(given))


def is_anndata(X: object) -> bool:
    """Whether `X` is an AnnData, told without importing the package."""
    return hasattr(type(X), "to_df")  # Ask the type: a DataFrame's columns are attributes too.


def anndata_table(annotated: Any, layer: str | None = None) -> pd.DataFrame:
    """An AnnData's values, dense and in memory."""
    if layer is None and hasattr(annotated.X, "to_memory"):  # sparse, and still in its file
        values = annotated.X.to_memory().toarray()
        return pd.DataFrame(values, annotated.obs_names, annotated.var_names)
    return annotated.to_df(layer)


def import_anndata() -> Any:
    """The optional package, or an error that says how to get it."""
    if find_spec("anndata") is None:
        raise InputError("h5ad files and AnnData need another package: pip install anndata")
    import anndata

    return anndata
