# Freezes R's answers on made-up data. Run it in this folder: Rscript make.R
# Made with limma 3.54.1, samr 3.0, multtest 2.54 and qvalue 2.30.
suppressMessages({library(limma); library(samr); library(multtest); library(qvalue)})
set.seed(1)
n_genes <- 600
samples <- data.frame(
  sample = sprintf("s%02d", 1:12),
  two = rep(c("a", "b"), c(7, 5)), three = rep(c("u", "v", "w"), 4),
  batch = c("x", "x", "y", "y", "y", "z", "z", "x", "y", "z", "z", "z"),
  side = rep(c("left", "right"), each = 6), patient = rep(paste0("p", 1:6), 2),
  age = round(runif(12, 20, 70), 1), weight = round(runif(12, 0.3, 3), 2)
)
level <- runif(n_genes, 4, 12)
spread <- sqrt(4 / rchisq(n_genes, 4)) * 2 / level * rep(c(6, rep(1, 29)), length.out = n_genes)
x <- level + spread * matrix(rnorm(n_genes * 12), n_genes)
x[1:20, samples$two == "b"] <- x[1:20, samples$two == "b"] + rnorm(20, 0, 2)
x <- round(x, 3)
dimnames(x) <- list(sprintf("g%03d", 1:n_genes), samples$sample)
write.csv(samples, "samples.csv", row.names = FALSE, quote = FALSE)
write.csv(x, "expression.csv", quote = FALSE)

# The tests derive the same variants.
incomplete <- replace(x, (row(x) * 7 + col(x) * 3) %% 17 == 0, NA)
within <- resid(lm(t(x) ~ samples$two))
even <- x - t(within) * (1 - (1 + 0.1 * sin(1:n_genes)) / apply(within, 2, sd))
cell_weights <- 1 + (row(x) + col(x)^2) %% 5
small <- c(1:3, 10:12)

shown <- 1:30
frozen <- NULL
freeze <- function(case, ...) {
  for (name in names(list(...))) {
    values <- list(...)[[name]]
    values <- sprintf("%.13g", if (length(values) > 1) values[shown] else values)
    frozen <<- rbind(frozen, c(case, name, paste(values, collapse = " ")))
  }
}
model <- function(formula, rows = 1:12) model.matrix(formula, samples[rows, ])
t_case <- function(case, fit, ...) {
  fit <- eBayes(fit, ...)
  top <- topTable(fit, ncol(fit), Inf, sort.by = "none", confint = TRUE)
  freeze(case, log2_fold_change = top$logFC, ci_low = top$CI.L, statistic = top$t,
         p_value = top$P.Value, q_value = top$adj.P.Val, log_odds = top$B,
         prior_df = fit$df.prior, prior_variance = fit$s2.prior)
}
t_case("plain", lmFit(x, model(~two)))
t_case("small", lmFit(x[, small], model(~two, small)))
t_case("missing", lmFit(incomplete, model(~two)))
t_case("batch", lmFit(x, model(~batch + age + two)))
t_case("batch_missing", lmFit(incomplete, model(~batch + two)))
t_case("paired", lmFit(incomplete, model(~patient + side)))
t_case("slope", lmFit(incomplete, model(~batch + age)))
t_case("mean", lmFit(x - 8, model(~1)))
t_case("infinite", lmFit(even, model(~two)))
t_case("sample_weights", lmFit(x, model(~two), weights = samples$weight))
t_case("cell_weights", lmFit(incomplete, model(~batch + two), weights = cell_weights))
t_case("contrast", contrasts.fit(lmFit(x, model(~0 + three + batch)), c(-1, 0.5, 0.5, 0, 0)))
t_case("trend", lmFit(incomplete, model(~two)), trend = TRUE)
t_case("robust", lmFit(x, model(~two)), robust = TRUE)
t_case("robust_small", lmFit(x[, small], model(~two, small)), robust = TRUE)
t_case("robust_trend", lmFit(incomplete, model(~two)), trend = TRUE, robust = TRUE)
t_case("robust_infinite", lmFit(rbind(x[1:3, ] * 9, even[-(1:3), ]), model(~two)), robust = TRUE)

f_case <- function(case, values, formula, tested) {
  top <- topTable(eBayes(lmFit(values, model(formula))), tested, Inf, sort.by = "none")
  freeze(case, statistic = top$F, p_value = top$P.Value, q_value = top$adj.P.Val)
}
f_case("f", x, ~batch + three, 4:5)
f_case("f_infinite", even, ~two + three, 3:4)
# With missing values limma's own F is approximate, so the mean square comes from lm.
squares <- apply(incomplete, 1, function(gene) anova(lm(gene ~ samples$three))[1, "Mean Sq"])
freeze("f_missing", statistic = squares / eBayes(lmFit(incomplete, model(~three)))$s2.post)
fit <- treat(lmFit(x, model(~two)), fc = 1.5)
freeze("treat", statistic = fit$t[, 2], p_value = fit$p.value[, 2])

sam_case <- function(case, values, y, type) {
  capture.output(fit <- samr(list(x = values, y = y, logged2 = TRUE), type, nperms = 2))
  freeze(case, statistic = fit$tt, s0 = fit$s0)
}
sam_case("sam_two", x, 1 + (samples$two == "b"), "Two class unpaired")
sam_case("sam_few_genes", x[1:200, ], 1 + (samples$two == "b"), "Two class unpaired")
sam_case("sam_paired", x, c(-(1:6), 1:6), "Two class paired")
sam_case("sam_one", x[, 7:12] - x[, 1:6], rep(1, 6), "One class")
sam_case("sam_three", x, as.integer(factor(samples$batch)), "Multiclass")
sam_case("sam_slope", x, samples$age, "Quantitative")

max_t_case <- function(case, values, labels, test) {
  capture.output(fit <- mt.maxT(values, labels, test = test, B = 0))
  fit <- fit[order(fit$index), ]
  freeze(case, statistic = fit$teststat, p_value = fit$rawp, fwer = fit$adjp)
}
max_t_case("max_t_welch", x, 0 + (samples$two == "b"), "t")
# In three decimals sums tie, and mt.maxT loses some such ties to rounding.
max_t_case("max_t_pooled", x + sin(row(x) * col(x)^2) / 100, 0 + (samples$side == "right"), "t.equalvar")
max_t_case("max_t_missing", incomplete, 0 + (samples$two == "b"), "t")
max_t_case("max_t_paired", x[, c(rbind(1:6, 7:12))], rep(0:1, 6), "pairt")
max_t_case("max_t_f", x[, 4:12], rep(0:2, c(2, 3, 4)), "f")

p <- ((1:n_genes * 0.6180339887) %% 1)^2
freeze("adjust", bonferroni = p.adjust(p / 500, "bonferroni"), holm = p.adjust(p / 500, "holm"),
       bh = p.adjust(p, "BH"), by = p.adjust(p / 50, "BY"), storey = qvalue(p)$qvalues)
write.table(frozen, "answers.tsv", sep = "\t", quote = FALSE, row.names = FALSE, col.names = FALSE)
