# Freezes limma's quantile normalisation and impute's nearest neighbours. Run in this folder.
set.seed(1)
save <- function(x, name) {
  write.table(signif(x, 15), name, sep = "\t", row.names = FALSE, col.names = FALSE)
}

tied <- round(matrix(rnorm(60 * 6, 8, 2), 60) * rep(c(1, 1.2, 0.8, 1, 1.5, 1), each = 60), 1)
tied[1:15, 2] <- 4
save(tied, "tied.tsv")
save(limma::normalizeQuantiles(tied), "tied_normalized.tsv")

missing <- tied
missing[, 1:5][sample(300, 45)] <- NA
save(missing, "missing.tsv")
save(limma::normalizeQuantiles(missing), "missing_normalized.tsv")

smooth <- round(matrix(rnorm(80 * 3), 80) %*% matrix(rnorm(3 * 10), 3) + rnorm(800, sd = 0.3), 4)
smooth[sample(800, 40)] <- NA
save(smooth, "smooth.tsv")
save(impute::impute.knn(smooth, k = 5)$data, "smooth_imputed.tsv")
