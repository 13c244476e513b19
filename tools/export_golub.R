# Write the bundled leukemia data from Debian's r-bioc-multtest. Run from the repository's root.
data(golub, package = "multtest")
folder <- "src/microarray/datasets/golub_data"
samples <- sprintf("S%02d", seq_len(ncol(golub)))
colnames(golub) <- samples

write_tsv <- function(table, connection) {
  write.table(table, connection, sep = "\t", quote = FALSE, row.names = FALSE)
}
write_tsv(
  data.frame(gene = golub.gnames[, 3], description = trimws(golub.gnames[, 2]), golub),
  gzfile(file.path(folder, "expression.tsv.gz"), compression = 9)
)
write_tsv(
  data.frame(sample = samples, class = c("ALL", "AML")[golub.cl + 1]),
  file.path(folder, "samples.tsv")
)
