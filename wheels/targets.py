"""The platforms that `make wheels` builds for."""

from pathlib import Path
from typing import NamedTuple

WHEELS = Path(__file__).resolve().parent
# The least versions. docs/install.md states them too. SciPy's arm64 wheels need macOS 12.
GLIBC, MACOS_INTEL, MACOS_ARM = "2.17", "11.0", "12.0"


class Target(NamedTuple):
    zig: str
    conda: str  # where this platform's Python, and so its headers, come from
    setuptools: str

    @property
    def system(self):
        return self.conda.partition("-")[0]

    @property
    def tag(self):
        platform = self.setuptools.replace("linux", f"manylinux-{GLIBC}")
        return platform.replace("-", "_").replace(".", "_")

    def wheel(self):
        (path,) = WHEELS.glob(f"microarray_core-*-cp311-abi3-*{self.tag}*.whl")
        return path


TARGETS = {
    target.conda: target
    for target in (
        Target(f"x86_64-linux-gnu.{GLIBC}", "linux-64", "linux-x86_64"),
        Target(f"aarch64-linux-gnu.{GLIBC}", "linux-aarch64", "linux-aarch64"),
        Target("x86_64-windows-gnu", "win-64", "win-amd64"),
        Target(f"x86_64-macos.{MACOS_INTEL}", "osx-64", f"macosx-{MACOS_INTEL}-x86_64"),
        Target(f"aarch64-macos.{MACOS_ARM}", "osx-arm64", f"macosx-{MACOS_ARM}-arm64"),
    )
}
