# Makes up a study and freezes limma's answers (3.54.1). Run in this folder: Rscript make.R
library(limma)
library(splines)
set.seed(14)
n <- 24
m <- 60
s <- data.frame(
  genotype = factor(rep(c("WT", "KO"), each = 12)),
  treatment = factor(rep(c("vehicle", "drug"), 12)),
  site = factor(sample(rep(c("north", "south", "west"), 8))),
  age = round(runif(n, 20, 70)),
  hours = sample(rep(c(0, 1, 2, 4, 8, 24), 4)),
  mouse = paste0("m", rep(1:9, c(2, 4, 3, 3, 2, 2, 1, 3, 4))),
  row.names = sprintf("s%02d", 1:n)
)
x <- matrix(rnorm(m * n), m) + matrix(rnorm(m * 9), m)[, factor(s$mouse)] * runif(m, 0, 1.5)
x <- 8 + x * sqrt(1 / rchisq(m, 5))
x[1:10, ] <- x[1:10, ] + outer(1:10 / 4, s$genotype == "KO" & s$treatment == "drug")
x <- round(x, 3)
dimnames(x) <- list(sprintf("g%02d", 1:m), rownames(s))
incomplete <- replace(x, seq(1, m * n, by = 17), NA)
weights <- matrix(0.5 + (seq_len(m * n) %% 7) / 4, m)
write.csv(t(x), "expression.csv", quote = FALSE)
write.csv(s, "samples.csv", quote = FALSE)

answers <- NULL
keep <- function(case, fit, coef, correlation = NA) {
  top <- topTable(eBayes(fit), coef, Inf, sort.by = "none")
  several <- is.null(top$t)
  answers <<- rbind(answers, data.frame(
    case, log2_fold_change = if (several) NA else top$logFC,
    statistic = if (several) top$F else top$t, p_value = top$P.Value, correlation
  ))
}
term <- function(case, formula, name) {
  design <- model.matrix(formula, s)
  own <- attr(design, "assign") == match(name, attr(terms(formula), "term.labels"))
  keep(case, lmFit(x, design), which(own))
}
term("interaction", ~ genotype * treatment + age, "genotype:treatment")
term("main_effect", ~ genotype * treatment + age, "treatment")
term("slope", ~ genotype * treatment + age, "age")
term("slope_by_group", ~ genotype * age, "genotype:age")
term("levels", ~ site + genotype, "site")
term("levels_by_group", ~ site * genotype, "site:genotype")
term("spline", ~ genotype + ns(hours, 3), "ns(hours, 3)")
term("spline_by_group", ~ genotype * ns(hours, df = 2), "genotype:ns(hours, df = 2)")
term("b_spline", ~ bs(age, df = 4), "bs(age, df = 4)")

cell <- interaction(s$genotype, s$treatment)
design <- model.matrix(~ 0 + cell + age, s)
colnames(design) <- sub("cell", "", colnames(design))
sums <- c(
  cells = "WT.drug - WT.vehicle",
  averaged = "(KO.drug + WT.drug) / 2 - (KO.vehicle + WT.vehicle) / 2"
)
for (case in names(sums)) {
  keep(case, contrasts.fit(lmFit(x, design), makeContrasts(contrasts = sums[case], levels = design)), 1)
}

design <- model.matrix(~ genotype + treatment, s)
subjects <- function(case, values, coef, weights = NULL) {
  r <- duplicateCorrelation(values, design, block = s$mouse, weights = weights)$consensus
  keep(case, lmFit(values, design, block = s$mouse, correlation = r, weights = weights), coef, r)
}
subjects("between", x, 2)
subjects("within", x, 3)
subjects("incomplete", incomplete, 2)
subjects("weighted", incomplete, 3, weights)
answers[-1] <- signif(answers[-1], 11)
write.csv(answers, "answers.csv", quote = FALSE, row.names = FALSE)
