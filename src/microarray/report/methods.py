"""A paragraph of methods, with the papers that it cites."""

import platform
from importlib.metadata import version

_PACKAGES = ("microarray-core", "numpy", "scipy", "pandas", "scikit-learn", "matplotlib")

_REFERENCES = {
    "Barbie et al. 2009": "Barbie DA, Tamayo P, Boehm JS, et al. (2009). Systematic RNA "
    "interference reveals that oncogenic KRAS-driven cancers require TBK1. Nature 462:108–112.",
    "Ben-Dor et al. 2000": "Ben-Dor A, Bruhn L, Friedman N, Nachman I, Schummer M, Yakhini Z "
    "(2000). Tissue classification with gene expression profiles. J Comput Biol 7:559–583.",
    "Ben-Dor et al. 2001": "Ben-Dor A, Friedman N, Yakhini Z (2001). Class discovery in gene "
    "expression data. Proceedings of RECOMB 2001:31–38.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. J R Stat Soc B "
    "57:289–300.",
    "Besag and Clifford 1991": "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. "
    "Biometrika 78:301–304.",
    "Bolstad et al. 2005": "Bolstad BM, Collin F, Brettschneider J, Simpson K, Cope L, Irizarry "
    "RA, Speed TP (2005). Quality assessment of Affymetrix GeneChip data. In: Bioinformatics and "
    "Computational Biology Solutions Using R and Bioconductor, 33–47. Springer.",
    "Chen et al. 2016": "Chen Y, Lun ATL, Smyth GK (2016). From reads to genes to pathways. "
    "F1000Research 5:1438.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. J R Stat Soc B 34:187–220.",
    "DerSimonian and Laird 1986": "DerSimonian R, Laird N (1986). Meta-analysis in clinical "
    "trials. Control Clin Trials 7:177–188.",
    "Hedges 1981": "Hedges LV (1981). Distribution theory for Glass's estimator of effect size and "
    "related estimators. J Educ Stat 6:107–128.",
    "Efron 1977": "Efron B (1977). The efficiency of Cox's likelihood function for censored data. "
    "J Am Stat Assoc 72:557–565.",
    "Eisen et al. 1998": "Eisen MB, Spellman PT, Brown PO, Botstein D (1998). Cluster analysis and "
    "display of genome-wide expression patterns. PNAS 95:14863–14868.",
    "Irizarry et al. 2003": "Irizarry RA, Hobbs B, Collin F, Beazer-Barclay YD, Antonellis KJ, "
    "Scherf U, Speed TP (2003). Exploration, normalization, and summaries of high density "
    "oligonucleotide array probe level data. Biostatistics 4:249–264.",
    "Harrell et al. 1982": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). Evaluating "
    "the yield of medical tests. JAMA 247:2543–2546.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scand J "
    "Stat 6:65–70.",
    "Kaplan and Meier 1958": "Kaplan EL, Meier P (1958). Nonparametric estimation from incomplete "
    "observations. J Am Stat Assoc 53:457–481.",
    "Langsrud 2005": "Langsrud Ø (2005). Rotation tests. Statistics and Computing 15:53–60.",
    "Law et al. 2014": "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock "
    "linear model analysis tools for RNA-seq read counts. Genome Biol 15:R29.",
    "McCarthy and Smyth 2009": "McCarthy DJ, Smyth GK (2009). Testing significance relative to a "
    "fold-change threshold is a TREAT. Bioinformatics 25:765–771.",
    "Newcombe 2006": "Newcombe RG (2006). Confidence intervals for an effect size measure based on "
    "the Mann–Whitney statistic. Part 2. Stat Med 25:559–573.",
    "Ritchie et al. 2007": "Ritchie ME, Silver J, Oshlack A, Holmes M, Diyagama D, Holloway A, "
    "Smyth GK (2007). A comparison of background correction methods for two-colour microarrays. "
    "Bioinformatics 23:2700–2707.",
    "Shi et al. 2010": "Shi W, Oshlack A, Smyth GK (2010). Optimizing the noise versus bias "
    "trade-off for Illumina whole genome expression BeadChips. Nucleic Acids Res 38:e204.",
    "Yang et al. 2002": "Yang YH, Dudoit S, Luu P, Lin DM, Peng V, Ngai J, Speed TP (2002). "
    "Normalization for cDNA microarray data: a robust composite method addressing single and "
    "multiple slide systematic variation. Nucleic Acids Res 30:e15.",
    "Robinson and Oshlack 2010": "Robinson MD, Oshlack A (2010). A scaling normalization method "
    "for differential expression analysis of RNA-seq data. Genome Biol 11:R25.",
    "Mantel 1966": "Mantel N (1966). Evaluation of survival data and two new rank order statistics "
    "arising in its consideration. Cancer Chemother Rep 50:163–170.",
    "Monti et al. 2003": "Monti S, Tamayo P, Mesirov J, Golub T (2003). Consensus clustering: a "
    "resampling-based method for class discovery and visualization of gene expression microarray "
    "data. Machine Learning 52:91–118.",
    "Rousseeuw 1987": "Rousseeuw PJ (1987). Silhouettes: a graphical aid to the interpretation and "
    "validation of cluster analysis. J Comput Appl Math 20:53–65.",
    "Smyth et al. 2005": "Smyth GK, Michaud J, Scott HS (2005). Use of within-array replicate "
    "spots for assessing differential expression in microarray experiments. Bioinformatics "
    "21:2067–2075.",
    "Smyth 2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing "
    "differential expression in microarray experiments. Stat Appl Genet Mol Biol 3:Article 3.",
    "Tibshirani et al. 2002": "Tibshirani R, Hastie T, Narasimhan B, Chu G (2002). Diagnosis of "
    "multiple cancer types by shrunken centroids of gene expression. PNAS 99:6567–6572.",
    "Tusher et al. 2001": "Tusher VG, Tibshirani R, Chu G (2001). Significance analysis of "
    "microarrays applied to the ionizing radiation response. PNAS 98:5116–5121.",
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. "
    "Wiley, New York.",
    "Wu and Smyth 2012": "Wu D, Smyth GK (2012). Camera: a competitive gene set test accounting "
    "for inter-gene correlation. Nucleic Acids Res 40:e133.",
    "Wu et al. 2010": "Wu D, Lim E, Vaillant F, Asselin-Labat ML, Visvader JE, Smyth GK (2010). "
    "ROAST: rotation gene set tests for complex microarray experiments. Bioinformatics "
    "26:2176–2182.",
    "Winkler et al. 2014": "Winkler AM, Ridgway GR, Webster MA, Smith SM, Nichols TE (2014). "
    "Permutation inference for the general linear model. NeuroImage 92:381–397.",
    "Zelnik-Manor and Perona 2004": "Zelnik-Manor L, Perona P (2004). Self-tuning spectral "
    "clustering. Advances in Neural Information Processing Systems 17:1601–1608.",
}


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}


def methods_paragraph(sentences: list[str], seed: int | None = None) -> str:
    seeded = "" if seed is None else f" and the seed {seed}"
    closing = f"Analyses used microarray {version('microarray-core')}{seeded}."
    return " ".join(filter(None, [*sentences, closing]))


def references(paragraph: str) -> list[str]:
    return [full for citation, full in _REFERENCES.items() if citation in paragraph]
