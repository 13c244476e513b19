"""What the usual titles of columns and rows mean."""

import re
from functools import lru_cache

_NAME = (
    r"(gene|probe|probeset|feature|reporter|clone|transcript|affy|ilmn|target|spot|ensembl|"
    r"ensemblgene|entrez|entrezgene|image|row|tracking)s?(id|ids|name|names|identifier)?|"
    r"id|ids|idref|uid|uniqid|name|identifier|y?orf|(gene|genbank)?accession(number)?"
)
_SYMBOL = r"(gene|hgnc|hugo|mgi|official|officialgene|prgene|ilmngene)?symbols?|externalgenename"
_WEAK_SYMBOL = r"genenames?|ilmngene"
_DESCRIPTION = r"(gene|prgene)?(description|desc|title|definition|annotation)"
_ANNOTATION = (
    r"chr|chrom|chromosome|(gene|tx)?(start|end|stop|length)|strand|position|pos|band|cytoband|"
    r"range(start|stop|end)|totalprobes|ibaqpeptides|effectivelength|"
    r"locus|locuslink|unigene|refseq|gi|gc|biotype|gweight|gorder|notes?|comments?|"
    r"cluster|rank|index|order|score|mean|average|avg|median|total|sum|variance|stdev|basemean|aveexpr|"
    r"(adj)?pval(ue)?|padj|qval(ue)?|fdr|(log2?)?(fc|foldchange)"
)
_SAMPLE = (
    r"(sample|array|chip|assay|hybridi[sz]ation|geo|gsm|cel|run|library)s?"
    r"(id|ids|name|names|accession|file|number)?|id|name|file(name)?|accession"
)
_LABEL = (
    r"(class(es)?|groups?|labels?|batch|condition|phenotype|genotype|treatment|status|sex|gender|"
    r"age|time|timepoint|days?|hours?|minutes?|weeks?|dose|concentration|temperature|stage|grade|"
    r"replicate|patient|subject|tissue|response)"
    r"(in)?(h|hrs?|hours?|mins?|minutes?|sec|days?|weeks?|months?|years?|yrs?|[numμ]m|mg(kg)?|gy)?"
)
_SUMMARY_ROW = re.compile(
    r"(X?_{1,2})?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|"  # HTSeq
    r"N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+|\*",  # STAR, Subread, samtools
    re.IGNORECASE,
)
_SIGNIFICANCE = r"(adj|adjusted)?pval(ue)?s?(adj)?|padj(ust(ed)?)?|qval(ue)?s?|fdr|fwer"
_STATISTIC = re.compile(
    r"mean|(^|[^a-z])(log\d*\W?(fc|fold|cpm|odds|ratio)|lfc|fold|fc|ave?g?expr|avg|stat|score|coef|"
    r"effect|estimate|differen|[pq][-_. ]?val|padj|fdr|fwer|ci[._ ]|rank|tnom|surprise|margin|"
    r"expected$|threshold|error|value_\d|pct|n_[a-z]|(se|sd|df|lr)$|numerator|denominator|"
    r"se_b$|var_obs|sigma_sq|tech_var)",
    re.IGNORECASE,
)
# A word of its own, as in "S1.Detection Pval" or "ABS_CALL".
_COMPANION = re.compile(
    r"(^|[^a-z])(call|detection|p[-_. ]?val(ue)?|stderr|stdev|nbeads|narrays|"
    r"m(in|ax)_signal)($|[^a-z])",
    re.IGNORECASE,
)


def is_name(title: str) -> bool:
    """Of a column that names the genes."""
    return _is(_NAME, title) or _is(_SYMBOL, title)


def is_description(title: str) -> bool:
    return _is(_DESCRIPTION, title)


@lru_cache(maxsize=4096)
def is_annotation(title: str) -> bool:
    """Of any column about the genes."""
    return is_name(title) or is_description(title) or _is(_ANNOTATION, title)


def is_companion(title: str) -> bool:
    """Of a call, p-value or the like that goes with a sample's column."""
    return _COMPANION.search(title) is not None


def is_spread(title: str) -> bool:
    """Of a standard deviation or error, or of a sample whose name happens to end like one."""
    return re.search(r"[._ ](sd|se|sem|std|var|cv)$", title, re.IGNORECASE) is not None


def is_sample(title: str) -> bool:
    """Of a column that names the samples."""
    return _is(_SAMPLE, title)


def is_label(title: str) -> bool:
    """Of something known about the samples."""
    return _is(_LABEL, title)


def is_total(name: str) -> bool:
    return _is(r"(grand)?totals?(reads|counts)?|lib(rary)?size|sum|mean|average", name)


def is_summary_row(name: str) -> bool:
    """Of a read counter's tally of the reads that it gave to no gene."""
    return _SUMMARY_ROW.fullmatch(name) is not None


def is_code_class(title: str) -> bool:
    """Of NanoString's column that tells genes from control probes."""
    return _is(r"codeclass|classname", title)


def statistics(header: list[str]) -> set[str]:
    """The titles of a test's results, if there is a p-value or q-value among them."""
    if not any(_is(_SIGNIFICANCE, title) for title in header):
        return set()
    # limma's F test lists its coefficients first, under the names of the user's groups.
    has_coefficients = {"AveExpr", "F"} <= set(header)
    coefficients = header[1 : header.index("AveExpr")] if has_coefficients else []
    letters = (
        ()
        if {"A", "C", "a", "c"} & set(header)
        else ("t", "B", "F", "d", "z", "n", "p", "q", "s", "b")
    )
    return {t for t in header if _STATISTIC.search(t) or t in letters or t in coefficients}


def shape(name: str) -> str:
    """What names in a series share: S1 and S22 have one shape."""
    return re.sub(r"\d+", "0", name)


def symbol_column(titles: list[str]) -> int | None:
    symbol = _first(_SYMBOL, titles)
    return _first(_WEAK_SYMBOL, titles) if symbol is None else symbol


def description_column(titles: list[str]) -> int | None:
    return _first(_DESCRIPTION, titles)


def _first(pattern: str, titles: list[str]) -> int | None:
    return next((index for index, title in enumerate(titles) if _is(pattern, title)), None)


def _is(pattern: str, title: str) -> bool:
    return re.fullmatch(pattern, re.sub(r"[\W_]", "", title.casefold())) is not None
