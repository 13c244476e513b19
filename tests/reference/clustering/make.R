# R's answers for the clustering tests. Run from the top of the checkout:
#   Rscript tests/reference/clustering/make.R
out <- function(name) file.path("tests", "reference", "clustering", name)
save_table <- function(table, name) write.csv(table, out(name), row.names = FALSE, quote = FALSE)
pairwise <- function(x, ...) cor(t(x), use = "pairwise.complete.obs", ...)
methods <- c(single = "single", complete = "complete", average = "average")

# Made-up rows with gaps and tied values.
set.seed(1)
x <- round(matrix(rnorm(40 * 3), 40) %*% matrix(rnorm(3 * 24), 3) + rnorm(40 * 24), 1)
x[sample(length(x), 130)] <- NA
save_table(x, "gaps.csv")
distances <- list(
  correlation = as.dist(1 - pairwise(x)),
  absolute = as.dist(1 - abs(pairwise(x))),
  spearman = as.dist(1 - pairwise(x, method = "spearman")),
  euclidean = dist(x),
  manhattan = dist(x, "manhattan")
)
heights <- lapply(distances, function(d) sapply(methods, function(m) hclust(d, m)$height))
save_table(
  data.frame(heights, euclidean.ward = hclust(distances$euclidean, "ward.D2")$height),
  "gaps_heights.csv"
)

# Public data: only figures that sum up a whole tree.
summed_up <- function(set, rows, r) {
  t(sapply(methods, function(method) {
    tree <- hclust(as.dist(1 - r), method)
    h <- tree$height
    c(
      set = set, rows = rows, method = method, total = sum(h), squares = sum(h^2), top = max(h),
      largest_of_20 = max(table(cutree(tree, 20)))
    )
  }))
}
summaries <- lapply(c("alizadeh", "spellman"), function(set) {
  file <- file.path(Sys.getenv("MICROARRAY_DATA"), "data", set, "expression.tsv.gz")
  x <- as.matrix(read.delim(file, row.names = 1))
  r <- suppressWarnings(pairwise(x))
  full <- rowSums(!is.na(x)) >= 45
  parts <- rbind(summed_up(set, "samples", pairwise(t(x))), summed_up(set, "full", r[full, full]))
  # hclust refuses NA, and cor gives 1 or -1 on two points: these are taken as uncorrelated.
  r[is.na(r) | tcrossprod(!is.na(x)) < 3] <- 0
  if (all(full)) parts else rbind(parts, summed_up(set, "genes", r))
})
save_table(do.call(rbind, summaries), "public_summaries.csv")
