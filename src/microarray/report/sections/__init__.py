"""The sections of the report. Each module's ``build(setting)`` runs one and words its answer."""

from microarray.report.content import Heading

SECTIONS = {
    "data": Heading("data", "The data", "", "arrays", "distributions rle nuse pca"),
    "overabundance": Heading(
        "abundance", "Overabundance", "Is there any signal?", "overabundance", "overabundance"
    ),
    "genes": Heading(
        "genes",
        "Genes",
        "Which genes differ?",
        "genes listed_genes genes_*_vs_* agreement",
        "volcano volcano_*_vs_* overlap ma p_values sam listed_heatmap top_genes",
    ),
    "pathways": Heading(
        "pathways",
        "Pathways",
        "Which pathways change?",
        "pathways pathways_by_contrast",
        "pathways pathway_barcodes",
    ),
    "survival": Heading(
        "survival",
        "Survival",
        "Which genes go with survival?",
        "survival_genes listed_genes",
        "survival survival_top_genes survival_volcano survival_groups",
    ),
    "clusters": Heading(
        "clusters", "Clusters", "", "gene_clusters cluster_pathways", "heatmap gene_clusters"
    ),
    "discovery": Heading(
        "partitions",
        "Discovered partitions",
        "Are there other classes?",
        "partitions partition_samples partition_columns partition_genes partition_survival "
        "partition_pathways subtypes subtype_genes",
        "partition_[0-9]* partition_survival subtype_consensus subtype_markers",
    ),
    "classifier": Heading(
        "classifier",
        "The classifier",
        "Can a new sample be classified?",
        "predictions confusion classifier_genes",
        "roc confusion threshold_path class_probabilities centroids",
    ),
}
