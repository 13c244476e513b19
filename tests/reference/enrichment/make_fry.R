# Freezes limma's rotation test on a small made study. Run in this folder: Rscript make_fry.R
# fry(standardize = "none") is the exact rotation test of a set's plain sum. It is run on the
# values, and on the values over their moderated standard deviation under the null model.
suppressMessages(library(limma))
set.seed(1)
samples <- data.frame(sample = paste0("s", 1:12), class = rep(c("a", "b", "c"), 4),
                      batch = rep(c("x", "y"), each = 6), age = round(runif(12, 20, 70), 1))
x <- matrix(rnorm(120 * 12), 120) + 0.6 * matrix(rnorm(8 * 12), 8)[rep(1:8, each = 15), ]
x <- x * sqrt(4 / rchisq(120, 4))
x[1:15, samples$class == "b"] <- x[1:15, samples$class == "b"] + 1.5
x[16:19, samples$class == "b"] <- x[16:19, samples$class == "b"] - 6
x <- round(x + 8, 3)
dimnames(x) <- list(paste0("g", 1:120), samples$sample)
sets <- split(1:120, paste0("set", rep(1:8, each = 15)))

frozen <- function(name, formula, coefficient) {
  design <- model.matrix(formula, samples)
  null <- eBayes(lmFit(x, design[, colnames(design) != coefficient]))
  run <- function(y) fry(y, sets, design, match(coefficient, colnames(design)),
                         standardize = "none", sort = "none")
  plain <- run(x)
  data.frame(case = name, set = names(sets), direction = tolower(plain$Direction),
             plain = plain$PValue, standardised = run(x / sqrt(null$s2.post))$PValue)
}
save <- function(table, file) write.table(table, file, sep = "\t", quote = FALSE, row.names = FALSE)
save(data.frame(gene = rownames(x), x), "values.tsv")
save(samples, "samples.tsv")
save(rbind(frozen("contrast", ~class, "classb"), frozen("adjusted", ~ class + batch + age, "classb"),
           frozen("slope", ~age, "age")), "fry.tsv")
