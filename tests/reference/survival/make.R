# Makes a small study and R's answers for it: run `Rscript make.R` in this folder.
# survival 3.5-3, samr 3.0.
suppressMessages({ library(survival); library(samr) })
set.seed(1)
n <- 45
risk <- rnorm(n)
samples <- data.frame(
  sample = sprintf("s%02d", 1:n), time = floor(6 * rexp(n, exp(2 * risk))), event = rbinom(n, 1, 0.7),
  age = round(rnorm(n, 60, 9) + 3 * risk, 1), site = sample(c("a", "b", "c"), n, TRUE)
)
x <- round(8 + (matrix(rnorm(120 * n), 120) + outer(c(-10:9 / 8, rep(0, 100)), risk)) * rexp(120)^0.5, 2)
dimnames(x) <- list(sprintf("g%03d", 1:120), samples$sample)
holed <- x[1:30, ]
holed[runif(length(holed)) < 0.15] <- NA
holed[30, samples$site == "c"] <- NA
rownames(holed) <- sprintf("m%03d", 1:30)

fit <- function(gene, null) {
  data <- na.omit(cbind(samples, gene))
  control <- coxph.control(eps = 1e-11, iter.max = 50)
  full <- coxph(update(null, ~ . + gene), data, control = control)
  ratio <- 2 * (tail(full$loglik, 1) - tail(coxph(null, data, control = control)$loglik, 1))
  c(coef(full)[["gene"]], confint(full)["gene", ], ratio, pchisq(ratio, 1, lower.tail = FALSE))
}
save <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)
all <- rbind(x, holed)
models <- list(plain = Surv(time, event) ~ 1, adjusted = Surv(time, event) ~ age + site)
for (name in names(models)) {
  answers <- t(apply(all[c(1:30, 121:150), ], 1, fit, models[[name]]))
  colnames(answers) <- c("log_hazard_ratio", "ci_low", "ci_high", "likelihood_ratio", "p_value")
  save(data.frame(gene = rownames(answers), signif(answers, 10)), paste0("cox_", name, ".tsv"))
}

invisible(capture.output(sam <- samr(
  list(x = x, y = samples$time, censoring.status = samples$event, geneid = rownames(x), logged2 = TRUE),
  resp.type = "Survival", nperms = 5
)))
save(data.frame(gene = rownames(x), d = signif(sam$tt, 10), s0 = signif(sam$s0[[1]], 10)), "sam.tsv")

test <- survdiff(Surv(time, event) ~ site, samples)
save(data.frame(observed = test$obs, expected = test$exp, statistic = test$chisq, p_value = test$pvalue), "log_rank.tsv")
curve <- survfit(Surv(time, event) ~ 1, samples)
save(data.frame(time = curve$time, surviving = curve$surv, low = curve$lower, high = curve$upper), "curve.tsv")
test <- survdiff(Surv(time, event) ~ site + strata(age > 60), samples)
save(data.frame(expected = rowSums(test$exp), statistic = test$chisq, p_value = test$pvalue), "stratified.tsv")
C <- concordance(Surv(time, event) ~ round(age / 3), samples, reverse = TRUE)
save(data.frame(C = C$concordance, standard_error = sqrt(C$var)), "concordance.tsv")
save(data.frame(gene = rownames(all), all), "expression.tsv")
save(samples, "samples.tsv")
