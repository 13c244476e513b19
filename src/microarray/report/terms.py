"""The terms of art, which the page explains where each first appears."""

import re
from collections.abc import Iterable

# A term, the pattern that finds it, and what it means.
_TERMS = {
    "False discovery rate (FDR)": (
        r"[Ff]alse discovery rate|\bFDR\b",
        "The share of the listed genes that is expected to be there by chance.",
    ),
    "Family-wise error rate (FWER)": (
        r"[Ff]amily-wise|\b(FWER|fwer)\b",
        "The chance that any gene in the list is there by chance.",
    ),
    "Contrast": (r"[Cc]ontrast", "One comparison among several groups, such as B minus A."),
    "q": (r"\bq\b", "The false discovery rate of the list that ends with this row."),
    "p": (
        r"\bp [=≤<]|p.value",
        "How often chance alone would give a result this strong. Under 0.05 is the usual bar.",
    ),
    "Permutation": (
        r"[Pp]ermut|[Ss]huffl",
        "The same analysis with the samples' labels shuffled. It shows what chance can do.",
    ),
    "log2": (r"\blog2\b", "A scale on which 1 more is twice as much, and 1 less is half."),
    "Fold change": (r"[Ff]old change", "The ratio of a gene's expression between two groups."),
    "RMA": (r"\bRMA\b", "The usual way to make one value for each gene from its several probes."),
    "Cox model": (
        r"\bCox model",
        "A regression of the hazard: how fast events come to those at risk.",
    ),
    "Censored": (r"[Cc]ensored", "Followed for this long without the event, and no further."),
    "Log-rank test": (
        r"log-rank",
        "Compares each group's events with those expected if all fared alike.",
    ),
    "limma": (
        r"\blimma\b",
        "A t-test for each gene that borrows from all genes to judge the noise.",
    ),
    "TMM": (r"\bTMM\b", "A library's size, judged from its typical genes and not from its total."),
    "voom": (r"\bvoom\b", "Weights that let limma trust many reads more than few."),
    "SAM": (
        r"\bSAM\b",
        "Significance analysis of microarrays: a score like t, judged against shuffled labels.",
    ),
    "TNoM": (
        r"\bTNoM\b",
        "The number of samples that a gene's best single threshold puts in the wrong group.",
    ),
    "Overabundance": (
        r"[Oo]verabundan",
        "More genes that separate the groups than chance would give.",
    ),
    "Surprise": (r"[Ss]urpris", "A score of how far a count of genes lies beyond chance."),
    "Confounded": (
        r"[Cc]onfound",
        "Two things go together in these samples, so their effects can't be told apart.",
    ),
    "Quantile normalisation": (
        r"[Qq]uantile.normal",
        "Giving all arrays the same distribution of values, so that none is brighter.",
    ),
    "PCA": (
        r"\bPCA\b|\bPC1\b",
        "Principal component analysis: the directions in which the samples differ most.",
    ),
    "z-score": (r"z-score", "A value less the gene's mean, in the gene's standard deviations."),
    "Gene set, pathway": (
        r"[Gg]ene set|\bsets of\b",
        "Genes known to work together. Its driving genes are those that move most with it, and its "
        "near copies are sets of mostly the same genes.",
    ),
    "k-means": (r"k-means", "A way to sort genes into a given number of clusters of like ones."),
    "Silhouette": (r"[Ss]ilhouette", "How far apart clusters lie: 0 is not at all, 1 is wholly."),
    "Partition": (r"[Pp]artition", "A division of the samples into classes, found without labels."),
    "Subtype": (
        r"\b[Ss]ubtypes\b",
        "One of the classes into which all the samples are divided.",
    ),
    "Cross-validation": (
        r"[Cc]ross-validat|[Hh]eld-out",
        "Holding out some samples in turn (a fold), and testing on them a model made of the rest.",
    ),
    "Shrunken centroids": (
        r"[Ss]hrunken centroid",
        "A classifier that gives a sample the class whose mean it is nearest, on telling genes.",
    ),
    "ROC curve, AUC": (
        r"\bROC\b|\bAUC\b",
        "True against false calls at every cut-off. The area under it is 0.5 for guessing and 1 "
        "for a perfect test.",
    ),
}


def new_terms(texts: Iterable[object], explained: set[str]) -> dict[str, str]:
    """The terms in `texts` that are not yet `explained`, in their order; they then are."""
    text = " ".join(map(str, texts))
    found = {
        term: match.start()
        for term, (pattern, _) in _TERMS.items()
        if term not in explained and (match := re.search(pattern, text))
    }
    explained.update(found)
    return {term: _TERMS[term][1] for term in sorted(found, key=found.__getitem__)}
