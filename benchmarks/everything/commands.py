"""Commands, each as a whole process."""

import subprocess
import sys

from .study import PANDAS, Row

CLASSES = "--samples {folder}/samples.tsv --group class"


def command(words):
    def call(d):
        given = [word.format(file=d.file, folder=d.folder) for word in words.split()]
        subprocess.run(
            [sys.executable, "-m", "microarray", *given], capture_output=True, check=True
        )

    return call


def script(last_line):
    def call(d):
        text = f"""import pandas as pd
folder, table = {str(d.folder)!r}, pd.read_csv({str(d.file)!r}, sep="\\t", index_col=0)
{last_line}"""
        subprocess.run([sys.executable, "-c", text], capture_output=True, check=True)

    return call


# fmt: off
ROWS = [
    Row("microarray info", command("info {file}"), PANDAS, script("print(table.describe())")),
    Row("microarray convert", command("convert {file} {folder}/out.csv --force"), PANDAS,
        script("table.to_csv(folder + '/peer.csv')")),
    Row("microarray cluster", command("cluster {file} --resamples 20 --out {folder}/tree")),
    Row("microarray discover",
        command("discover {file} --replicates 0 --partitions 1 --out {folder}/found")),
    Row("microarray classify",
        command(f"classify {{file}} {CLASSES} --permutations 0 --out {{folder}}/model")),
    Row("microarray predict", command("predict {folder}/model {file} --out {folder}/calls")),
]
# fmt: on
