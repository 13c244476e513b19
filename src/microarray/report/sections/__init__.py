"""The sections of the report.

Each module's ``build(setting)`` runs one and words its answer. Its ``TABLES`` name the tables that
it may write, so that a folder with a user's file of such a name is refused before the work.
A command that is one section passes its own options to ``build``.
"""

from microarray.plot.sizes import MOST_PANELS
from microarray.report.content import Heading

SECTIONS = {
    "genes": Heading("genes", "Genes", "Which genes differ?"),
    "pathways": Heading("pathways", "Pathways", "Which pathways change?"),
    "survival": Heading("survival", "Survival", "Which genes are associated with survival?"),
    "risk_score": Heading("risk_score", "Risk score", "Can outcome be predicted?"),
    "data": Heading("data", "Quality control"),
    "overabundance": Heading("abundance", "Overabundance", "Is there any signal?"),
    "clusters": Heading("clusters", "Clustering"),
    "discovery": Heading("partitions", "Class discovery", "Are there other classes?"),
    "classifier": Heading("classifier", "Classification", "Can a new sample be classified?"),
}
TREES = Heading("trees", "Clustering")  # only as a command, since it answers no question
MOST_CLUSTERS = MOST_PANELS  # each is drawn
