"""Print requirements of pyproject.toml, one per line, for pip."""

import argparse
import tomllib
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--extras", action="store_true", help="the optional ones alone")
parser.add_argument("--oldest", action="store_true", help="pinned to their lower bounds")
options = parser.parse_args()

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = project["optional-dependencies"].values() if options.extras else [project["dependencies"]]
for group in groups:
    for requirement in group:
        print(requirement.replace(">=", "==") if options.oldest else requirement)
