# limma's values for the made-up arrays of tests/raw_examples.py. Run from tests/.
suppressMessages(library(limma))
folder <- tempdir()
system2("python", c("-c", shQuote(sprintf("import raw_examples as e; e.saved('%s', e.for_r())", folder))))
read <- function(names, ...) read.maimages(file.path(folder, names), ..., verbose = FALSE)
corrected <- function(x, offset) backgroundCorrect(x, "normexp", offset = offset, verbose = FALSE)

gpr <- read(c("0.gpr", "1.gpr"), "genepix")
two <- read(c("rg0.txt", "rg1.txt"), "agilent")
one <- read(c("g0.txt", "g1.txt"), "agilent", green.only = TRUE)
table <- as.matrix(read.delim(file.path(folder, "p.txt"), row.names = 1))
signals <- table[, c(TRUE, FALSE)]
controls <- read.delim(file.path(folder, "c.txt"))
status <- c(rep("regular", nrow(signals)), controls$TargetID)
values <- data.frame(
  subtract = unname(normalizeBetweenArrays(normalizeWithinArrays(gpr), method = "scale")$M),
  print_tip = unname(normalizeWithinArrays(corrected(gpr, 50))$M),
  loess = unname(normalizeWithinArrays(corrected(two, 50), method = "loess")$M),
  quantile = unname(normalizeBetweenArrays(corrected(one, 16), method = "quantile")$E),
  detection = unname(neqc(signals, detection.p = table[, c(FALSE, TRUE)])),
  controls = unname(neqc(rbind(signals, as.matrix(controls[colnames(signals)])), status = status))
)
rows <- seq(1, nrow(values), by = 4)
write.table(round(values[rows, ], 8), "reference/raw/limma.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
