# Made-up studies, and what metafor makes of them. Run in this folder.
library(metafor)
set.seed(1)
sizes <- list(a = c(3, 4), b = c(8, 5), c = c(10, 12))
effects <- lapply(names(sizes), function(name) {
  case <- rep(c(FALSE, TRUE), sizes[[name]])
  x <- round(matrix(rnorm(12 * length(case), 8), 12) + outer(rnorm(12, 1, 0.8), case), 3)
  x[2, 1] <- NA
  if (name == "b") x[3, ] <- NA
  dimnames(x) <- list(sprintf("g%02d", 1:12), paste0(ifelse(case, "t", "n"), seq_along(case)))
  write.csv(x, paste0(name, ".csv"))
  summary <- function(part) list(rowMeans(part, TRUE), apply(part, 1, sd, TRUE), pmax(rowSums(!is.na(part)), 1))
  one <- summary(x[, case]); two <- summary(x[, !case])
  escalc("SMD", m1i = one[[1]], sd1i = one[[2]], n1i = one[[3]], m2i = two[[1]], sd2i = two[[2]], n2i = two[[3]])
})
fits <- t(sapply(1:12, function(i) {
  fit <- suppressWarnings(rma(sapply(effects, function(e) e$yi[i]), sapply(effects, function(e) e$vi[i]), method = "DL"))
  with(fit, c(effect = beta[1], ci_low = ci.lb, ci_high = ci.ub, standard_error = se, p_value = pval,
              tau2 = tau2, i2 = I2 / 100, heterogeneity_p_value = QEp, n_studies = k))
}))
write.csv(fits, "metafor.csv", row.names = FALSE)
