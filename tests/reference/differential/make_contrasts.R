# Freezes R's answers for several contrasts of one fit. Run it in this folder, after make.R.
# Made with limma 3.54.1.
suppressMessages(library(limma))
x <- as.matrix(read.csv("expression.csv", row.names = 1))
samples <- read.csv("samples.csv")
# The tests derive the same variant: with missing values, and gene 2 without any in group u.
lacking <- replace(x, (row(x) * 7 + col(x) * 3) %% 17 == 0, NA)
lacking[2, samples$three == "u"] <- NA

frozen <- NULL
freeze <- function(case, ...) {
  for (name in names(list(...))) {
    values <- sprintf("%.13g", head(list(...)[[name]], 30))
    frozen <<- rbind(frozen, c(case, name, gsub("NA", "nan", paste(values, collapse = " "))))
  }
}
pairs <- c("v - u", "w - u", "w - v")
freeze_contrasts <- function(case, values, formula, contrasts, ...) {
  design <- model.matrix(formula, samples)
  colnames(design) <- sub("^three", "", colnames(design))
  fit <- contrasts.fit(lmFit(values, design), makeContrasts(contrasts = contrasts, levels = design))
  plain <- eBayes(fit, ...)
  for (name in contrasts) {
    p <- plain$p.value[, name]
    freeze(paste(case, name), log2_fold_change = plain$coefficients[, name],
           statistic = plain$t[, name], p_value = p, q_value = p.adjust(p, "BH"),
           prior_df = plain$df.prior, prior_variance = plain$s2.prior)
    freeze(paste(case, name, "holm"), fwer = p.adjust(p, "holm"))
    if (anyNA(p)) next  # treat stops at a gene that lacks a group.
    top <- topTreat(treat(fit[, name], fc = 1.5, ...), number = Inf, sort.by = "none")
    freeze(paste(case, name, "treat"), statistic = top$t, p_value = top$P.Value,
           q_value = top$adj.P.Val)
  }
}
freeze_contrasts("batch", x, ~0 + three + batch, c(pairs, "(v + w)/2 - u"))
freeze_contrasts("trend", x, ~0 + three, pairs, trend = TRUE)
freeze_contrasts("lacking", lacking, ~0 + three, pairs)
write.table(frozen, "contrasts.tsv", sep = "\t", quote = FALSE, row.names = FALSE, col.names = FALSE)
