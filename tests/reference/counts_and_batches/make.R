# Freezes edgeR's filter and TMM, limma's voom and removeBatchEffect, and sva's ComBat.
# Run in this folder. Made with limma 3.54.1, edgeR 3.40.2 and sva 3.46.0.
suppressMessages({library(edgeR); library(sva)})
set.seed(1)
save <- function(x, name) {
  write.table(signif(as.matrix(x), 10), paste0(name, ".tsv"), sep = "\t", row.names = FALSE, quote = FALSE)
}

samples <- data.frame(
  group = rep(c("a", "b"), c(5, 7)),
  batch = c("x", "x", "x", "y", "z", "x", "y", "y", "y", "z", "z", "z"),
  age = round(runif(12, 30, 70), 1)
)
write.table(samples, "samples.tsv", sep = "\t", row.names = FALSE, quote = FALSE)
named <- function(x) `colnames<-`(x, paste0("s", 1:12))

means <- outer(2^rnorm(400, 4.5, 3), runif(12, 0.4, 2.5))
means[1:30, 6:12] <- means[1:30, 6:12] * 6
counts <- named(matrix(rnbinom(4800, mu = means, size = 12), 400))
save(counts, "counts")
for (model in c("group", "adjusted")) {
  design <- model.matrix(if (model == "group") ~group else ~ group + batch + age, samples)
  kept <- filterByExpr(counts, design)
  reads <- calcNormFactors(DGEList(counts[kept, ]))
  logs <- voom(reads, design)
  top <- topTable(eBayes(lmFit(logs, design)), 2, Inf, sort.by = "none")
  save(cbind(row = which(kept), top, first_weight = logs$weights[, 1]), paste0("voom_", model))
  save(cbind(factor = reads$samples$norm.factors), paste0("tmm_", model))
}
save(cbind(factor = calcNormFactors(counts)), "tmm_unfiltered")

batch <- as.integer(factor(samples$batch))
logs <- named(round(8 + matrix(rnorm(120), 40)[, batch] + matrix(rnorm(480), 40) * rep(batch / 2, each = 40), 3))
logs[3, batch == 2] <- 7
missing <- logs
missing[cbind(11:40, sample(12, 30, replace = TRUE))] <- NA
absent <- missing
absent[1, batch == 1] <- absent[2, batch == 3] <- NA
save(absent, "logs")
kept <- model.matrix(~ group + age, samples)
save(removeBatchEffect(logs, batch), "linear")
save(suppressWarnings(removeBatchEffect(absent, batch, design = kept)), "linear_missing")
save(logs, "logs_complete")
save(ComBat(logs, batch), "combat")
save(ComBat(logs, batch, kept), "combat_kept")
save(ComBat(missing[-(1:3), ], batch, kept), "combat_missing")
save(ComBat(logs, replace(batch, 1, 4)), "combat_lone")
