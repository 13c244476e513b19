"""Trees, k-means, self-organising maps and principal components."""
