# Freezes pamr's output. Run from the repository's root with an Rscript that has pamr (1.57).
suppressMessages(library(pamr))
quietly <- function(call) { capture.output(value <- call); value }
write_table <- function(table, name) {
  numeric <- vapply(table, is.double, TRUE)
  table[numeric] <- lapply(table[numeric], function(column) sprintf("%.13g", column))
  path <- file.path("tests/reference/classification", name)
  write.table(table, path, sep = "\t", quote = FALSE, row.names = FALSE)
}
along_path <- function(fit, new, prior = fit$prior) {
  do.call(rbind, lapply(seq_along(fit$threshold), function(step) {
    ask <- function(type) pamr.predict(fit, new, fit$threshold[step], type, prior = prior)
    data.frame(step = step - 1L, predicted = ask("class"), ask("posterior"))
  }))
}

# Three unequal classes, made up.
set.seed(1)
y <- factor(rep(c("a", "b", "c"), c(14, 10, 6)))
x <- matrix(rnorm(40 * 30), 40) * rexp(40) + matrix(rnorm(40 * 3, sd = 0.3), 40)[, y]
x <- round(x, 3)
x[40, ] <- 2
fold <- rep(1:5, 6)
data <- list(x = x, y = y)
fit <- quietly(pamr.train(data, n.threshold = 8))
cv <- quietly(pamr.cv(fit, data, folds = split(1:30, fold)))
write_table(data.frame(class = y, fold = fold - 1L, t(x)), "made_up.tsv")
write_table(data.frame(threshold = fit$threshold, n_genes = fit$nonzero, error = cv$error), "path.tsv")
write_table(along_path(fit, x[, c(1, 2, 15, 16, 29, 30)], c(0.2, 0.3, 0.5)), "with_priors.tsv")
shrunk <- pamr.predict(fit, x, fit$threshold[3], "centroid")
write_table(data.frame(shrunk, score = (shrunk - fit$centroid.overall) / fit$sd), "centroids.tsv")

# Khan et al. (2001). The surviving genes are frozen as a checksum of their row numbers.
x <- as.matrix(read.delim(file.path(Sys.getenv("MICROARRAY_DATA"), "data/khan/expression.tsv.gz"), row.names = 1))
samples <- read.delim(file.path(Sys.getenv("MICROARRAY_DATA"), "data/khan/samples.tsv"))
train <- samples$set == "train"
fit <- quietly(pamr.train(list(x = x[, train], y = factor(samples$class[train]))))
kept <- lapply(fit$threshold, function(threshold) pamr.predict(fit, x, threshold, "nonzero"))
checksum <- vapply(kept, function(rows) sum(as.double(rows)^2), 0)
write_table(data.frame(threshold = fit$threshold, n_genes = lengths(kept), checksum), "khan_path.tsv")
write_table(along_path(fit, x[, !train & samples$class != "non-SRBCT"]), "khan_test.tsv")
