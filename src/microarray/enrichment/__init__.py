"""Gene sets: which pathways change, and which ones a list of genes falls into."""
