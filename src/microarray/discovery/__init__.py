"""Class discovery: partitions of the samples with an overabundance of informative genes."""
