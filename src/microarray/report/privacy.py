"""What may stand in a page, a figure or ``summary.json``, all of which are made to be sent on."""

from collections.abc import Collection
from dataclasses import replace

from microarray.core.dataset import Dataset
from microarray.discovery.result import Discovery


def shareable(found: Discovery, dataset: Dataset, named: Collection[str]) -> Discovery:
    """`found` without the values of the sheet's columns that the user did not name.

    It still says which column a partition follows, but not how: beside the figure, which has
    each sample's class, that would give each sample's value away.
    """
    private = [str(name) for name in dataset.samples if name not in named]
    links = found.associations
    details = links["detail"].mask(links["column"].isin(private), "see partition_columns.tsv")
    known = found.known.loc[:, [str(name) not in private for name in found.known]]
    return replace(found, known=known, associations=links.assign(detail=details))
