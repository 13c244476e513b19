"""Commands, each as a whole process."""

import subprocess
import sys
from pathlib import Path

from .study import LEARN, PANDAS, Row

CLASSES = "--samples {folder}/samples.tsv --group class"
SCRIPTS = Path(__file__).with_name("scripts.py")


def python(*words):
    subprocess.run([sys.executable, *words], capture_output=True, check=True)


def command(text, peer_name="", **more):
    """The row of a command, beside the script of its name if there is one."""
    name = text.split()[0]

    def ours(d):
        python("-m", "microarray", *(w.format(file=d.file, folder=d.folder) for w in text.split()))

    peer = (lambda d: python("-P", SCRIPTS, name, d.folder)) if peer_name else None
    return Row(f"microarray {name}", ours, peer_name, peer, **more)


# fmt: off
ROWS = [
    command("info {file}", PANDAS),
    command("convert {file} {folder}/out.csv --force", PANDAS),
    command(f"analyze {{file}} {CLASSES} --only genes --out {{folder}}/study", "NumPy, Matplotlib"),
    command("demo --only genes --out {folder}/demo", is_timed=lambda d: d.n == 128),
    command("cluster {file} --most-variable 3000 --resamples 20 --out {folder}/tree",
        "SciPy, fastcluster"),
    command("discover {file} --replicates 0 --partitions 1 --out {folder}/found"),
    command(f"classify {{file}} {CLASSES} --threshold 1 --permutations 0 --out {{folder}}/model",
        LEARN),
    command("predict {folder}/model {file} --out {folder}/calls", LEARN),
]
# fmt: on
