# Writes rma.tsv: affy's RMA of five scans of tests/affymetrix_examples.py. Run it in this folder.
suppressMessages({library(affy); library(makecdfenv)})
folder <- tempdir()
writer <- "
import pathlib, sys
sys.path.insert(0, '../..')
import affymetrix_examples as ex
folder = pathlib.Path(sys.argv[1])
scans = [ex.intensities(i) for i in range(5)]
ex.ROWS = ex.COLS  # makecdfenv misplaces the probes of a chip that is not square
(folder / 'Tiny.CDF').write_bytes(ex.text_cdf())
for i, values in enumerate(scans):
    square = [*values, *[1] * (ex.COLS**2 - len(values))]
    (folder / f'GSM{i}_liver.CEL').write_bytes(ex.text_cel(square))
"
system2("python", c("-", folder), input = writer)
chip <- make.cdf.env("Tiny.CDF", folder, verbose = FALSE)
scans <- list.celfiles(folder, full.names = TRUE)
values <- exprs(just.rma(filenames = scans, cdfname = "chip", verbose = FALSE))
write.table(round(values, 7), "rma.tsv", sep = "\t", quote = FALSE, col.names = NA)
