"""GenePattern's GCT, RES and CLS files."""
