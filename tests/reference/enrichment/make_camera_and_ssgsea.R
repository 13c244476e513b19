# Freezes limma's camera and GSVA's ssGSEA on make_fry.R's study. Run in this folder.
suppressMessages({library(limma); library(GSVA)})
x <- as.matrix(read.delim("values.tsv", row.names = 1))
samples <- read.delim("samples.tsv")
sets <- split(rownames(x), paste0("set", rep(1:8, each = 15)))
frozen <- function(name, formula) {
  found <- camera(x, sets, model.matrix(formula, samples), 2, inter.gene.cor = 0.01, sort = FALSE)
  data.frame(case = name, set = names(sets), p_value = found$PValue)
}
save <- function(table, file) write.table(table, file, sep = "\t", quote = FALSE, row.names = FALSE)
save(rbind(frozen("contrast", ~class), frozen("slope", ~age)), "camera.tsv")
# GSVA rounds the ranks of ties down, so samples with ties are left out.
x <- x[, apply(x, 2, anyDuplicated) == 0]
scores <- gsva(x, sets, method = "ssgsea", ssgsea.norm = FALSE, verbose = FALSE)
save(data.frame(set = rownames(scores), scores), "ssgsea.tsv")
