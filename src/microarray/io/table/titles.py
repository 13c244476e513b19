"""What the usual titles of columns and rows mean."""

import re
from collections.abc import Callable
from functools import lru_cache


def _titles(*patterns: str) -> Callable[[str], bool]:
    """A test of whether a title is one of these, whatever its letter case and punctuation."""
    match = re.compile("|".join(patterns)).fullmatch
    return lru_cache(4096)(lambda title: bool(match(re.sub(r"[\W_]", "", title.casefold()))))


_NAME = (
    r"(gene|probe|probeset|feature|reporter|clone|transcript|affy|ilmn|target|spot|ensembl|"
    r"ensemblgene|entrez|entrezgene|image|row|tracking)s?(id|ids|name|names|identifier)?|"
    r"id|ids|idref|uid|uniqid|name|identifier|y?orf|(gene|genbank)?accession(number)?"
)
_SYMBOL = r"(gene|hgnc|hugo|mgi|official|officialgene|prgene|ilmngene)?symbols?|externalgenename"
_DESCRIPTION = r"(gene|prgene)?(description|desc|title|definition|annotation)"
_ANNOTATION = (
    r"chr|chrom|chromosome|(gene|tx)?(start|end|stop|length)|strand|position|pos|band|cytoband|"
    r"range(start|stop|end)|totalprobes|ibaqpeptides|effectivelength|"
    r"locus|locuslink|unigene|refseq|gi|gc|biotype|gweight|gorder|notes?|comments?|"
    r"cluster|rank|index|order|score|mean|average|avg|median|total|sum|variance|stdev|basemean|aveexpr|"
    r"(adj)?pval(ue)?|padj|qval(ue)?|fdr|(log2?)?(fc|foldchange)"
)

is_name = _titles(_NAME, _SYMBOL)  # of a column that names the genes
is_symbol = _titles(_SYMBOL)
is_description = _titles(_DESCRIPTION)
is_annotation = _titles(_NAME, _SYMBOL, _DESCRIPTION, _ANNOTATION)  # of any column about the genes
is_code_class = _titles("codeclass|classname")  # NanoString's, which tells genes from controls
is_total = _titles("(grand)?totals?(reads|counts)?|lib(rary)?size|sum|mean|average")
is_sample = _titles(  # of a column that names the samples
    r"(sample|array|chip|assay|hybridi[sz]ation|geo|gsm|cel|run|library)s?"
    r"(id|ids|name|names|accession|file|number)?|id|name|file(name)?|accession"
)
is_label = _titles(  # of something known about the samples
    r"(class(es)?|groups?|labels?|batch|condition|phenotype|genotype|treatment|status|sex|gender|"
    r"age|time|timepoint|days?|hours?|minutes?|weeks?|dose|concentration|temperature|stage|grade|"
    r"replicate|patient|subject|tissue|response)"
    r"(in)?(h|hrs?|hours?|mins?|minutes?|sec|days?|weeks?|months?|years?|yrs?|[numμ]m|mg(kg)?|gy)?"
)
_is_significance = _titles(r"(adj|adjusted)?pval(ue)?s?(adj)?|padj(ust(ed)?)?|qval(ue)?s?|fdr|fwer")
_may_be_symbol = _titles(r"genenames?|ilmngene")
# A read counter's tallies of the reads that it gave to no gene.
SUMMARY_ROW = re.compile(
    r"(X?_{1,2})?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|"  # HTSeq
    r"N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+|\*",  # STAR, Subread, samtools
    re.IGNORECASE,
)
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


def is_companion(title: str) -> bool:
    """Of a call, p-value or the like that goes with a sample's column."""
    return _COMPANION.search(title) is not None


def is_spread(title: str) -> bool:
    """Of a standard deviation or error, or of a sample whose name happens to end like one."""
    return re.search(r"[._ ](sd|se|sem|std|var|cv)$", title, re.IGNORECASE) is not None


def statistics(header: list[str]) -> set[str]:
    """The titles of a test's results, if there is a p-value or q-value among them."""
    if not any(map(_is_significance, header)):
        return set()
    # limma's F test lists its coefficients first, under the names of the user's groups.
    has_coefficients = {"AveExpr", "F"} <= set(header)
    coefficients = header[1 : header.index("AveExpr")] if has_coefficients else []
    are_samples = {"A", "C", "a", "c"} & set(header)
    letters = set() if are_samples else set("tBFdznpqsb")
    return {t for t in header if _STATISTIC.search(t) or t in letters or t in coefficients}


def shape(name: str) -> str:
    """What names in a series share: S1 and S22 have one shape."""
    return re.sub(r"\d+", "0", name)


def symbol_column(header: list[str]) -> int | None:
    tests = is_symbol, _may_be_symbol
    return next((i for test in tests for i, title in enumerate(header) if test(title)), None)


def description_column(header: list[str]) -> int | None:
    return next((i for i, title in enumerate(header) if is_description(title)), None)
