from pathlib import Path

import pandas as pd
import pytest

import microarray as ma


@pytest.fixture(scope="session")
def human_genes():
    """400 genes with a symbol, an Entrez id and one Ensembl id."""
    path = Path(ma.__file__).parent / "core" / "human_genes" / "genes.tsv.gz"
    genes = pd.read_csv(path, sep="\t", dtype=str, nrows=20_000)
    return genes[genes["ensembl"].str.len() == 15].sample(400, random_state=0)
