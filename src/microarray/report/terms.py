"""The terms of art, which the page explains where each first appears."""

import re
from collections.abc import Iterable

# A term, the pattern that finds it, and what it means.
_TERMS = {
    "False discovery rate (FDR)": (
        r"[Ff]alse discovery rate|\bFDR\b",
        "The expected share of false positives among the significant genes.",
    ),
    "Family-wise error rate (FWER)": (
        r"[Ff]amily-wise|\b(FWER|fwer)\b",
        "The probability of at least one false positive.",
    ),
    "Contrast": (r"[Cc]ontrast", "One comparison among several groups, such as B minus A."),
    "q": (r"\bq\b", "The lowest false discovery rate at which this row is significant."),
    "p": (r"\bp [=≤<]|p.value", "The probability of so strong a result if there is no effect."),
    "Permutation": (r"[Pp]ermut", "A repeat of the analysis with the sample labels shuffled."),
    "log2": (r"\blog2\b", "A scale on which +1 is a doubling, and −1 a halving."),
    "Fold change": (r"[Ff]old change", "The ratio of a gene's expression between two groups."),
    "RMA": (r"\bRMA\b", "Robust multi-array average: one value per probe set from its probes."),
    "Cox model": (r"\bCox model", "A regression of the hazard, or event rate, on expression."),
    "Censored": (r"[Cc]ensored", "Follow-up ended before the event occurred."),
    "Log-rank test": (r"log-rank", "A test of whether groups have the same survival curve."),
    "limma": (r"\blimma\b", "A t or F test that pools information on variance across genes."),
    "TMM": (r"\bTMM\b", "Trimmed mean of M values: a normalisation of library sizes."),
    "voom": (r"\bvoom\b", "Precision weights that let limma analyse read counts."),
    "SAM": (r"\bSAM\b", "Significance analysis of microarrays: a permutation test of a t score."),
    "TNoM": (r"\bTNoM\b", "The number of samples that a gene's best threshold misclassifies."),
    "Overabundance": (r"[Oo]verabundan", "More genes separate the groups than chance would give."),
    "Surprise": (r"[Ss]urpris", "A score of how far a count of genes exceeds its expectation."),
    "Confounded": (r"[Cc]onfound", "Two factors vary together, so their effects are mixed."),
    "Quantile normalisation": (r"[Qq]uantile.normal", "Gives all arrays the same distribution."),
    "PCA": (
        r"\bPCA\b|\bPC1\b",
        "Principal component analysis: the directions in which the samples differ most.",
    ),
    "z-score": (r"z-score", "A value minus the gene's mean, divided by its standard deviation."),
    "Gene set, pathway": (
        r"[Gg]ene set|\bsets of\b",
        "Genes with a shared function. Driving genes contribute most to a set's change, and "
        "redundant sets share most of their genes.",
    ),
    "k-means": (r"k-means", "Divides genes into a given number of clusters of similar profiles."),
    "Silhouette": (r"[Ss]ilhouette", "How well clusters are separated, from 0 (not at all) to 1."),
    "Partition": (r"[Pp]artition", "A division of the samples into classes, found without labels."),
    "Subtype": (r"\b[Ss]ubtypes\b", "A class of samples, found without labels."),
    "Cross-validation": (
        r"[Cc]ross-validat|[Hh]eld-out",
        "Each part (fold) of the samples is held out in turn, to test a model fitted to the rest.",
    ),
    "Shrunken centroids": (
        r"[Ss]hrunken centroid",
        "A classifier that assigns a sample to the nearest class mean, using informative genes.",
    ),
    "ROC curve, AUC": (
        r"\bROC\b|\bAUC\b",
        "Sensitivity against the false positive rate. The area under the curve is 0.5 for guessing "
        "and 1 for a perfect classifier.",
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
