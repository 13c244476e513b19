"""The sections of the report. Each module's ``build(setting)`` runs one and words its answer."""

from typing import NamedTuple


class Heading(NamedTuple):
    module: str
    title: str
    question: str = ""


SECTIONS = {
    "data": Heading("data", "The data"),
    "overabundance": Heading("abundance", "Overabundance", "Is there any signal?"),
    "genes": Heading("genes", "Genes", "Which genes differ?"),
    "clusters": Heading("clusters", "Clusters"),
    "discovery": Heading("partitions", "Discovered partitions", "Are there other classes?"),
    "classifier": Heading("classifier", "The classifier", "Can a new sample be classified?"),
}
