"""Build the sdist, and from it abi3 wheels, into this folder. Arguments pick platforms.

zig's C compiler targets them all from Linux, so no container and no vendor's SDK is needed.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import ziglang
from targets import TARGETS, WHEELS

ZIG = Path(ziglang.__file__).parent / "zig"
BUILD = sys.executable, "-m", "build", "--no-isolation"


def run(*command, **variables):
    """Run a command, and show its output only if it fails."""
    # auditwheel looks for patchelf on the path.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def fetch_python(target, prefix):
    """The target's own Python, for its pyconfig.h and, on Windows, its import library."""
    create = "micromamba", "create", "--yes", "--no-deps", "--channel", "conda-forge"
    run(*create, "--platform", target.conda, "--prefix", prefix, "python=3.11")
    return prefix


def toolchain(target, python):
    """The variables that make setuptools compile for `target`."""
    compiler = [str(ZIG), "cc", "-target", target.zig]
    linking = {
        "linux": [],
        "win": [str(python / "libs/python3.lib")],
        "osx": ["-undefined", "dynamic_lookup"],
    }
    headers = next((python / "include").rglob("Python.h")).parent
    return {
        "CC": shlex.join(compiler),
        "LDSHARED": shlex.join([*compiler, "-shared", "-s", *linking[target.system]]),
        "CFLAGS": shlex.join(["-DNDEBUG", "-fwrapv", "-fvisibility=hidden", f"-I{headers}"]),
        "_PYTHON_HOST_PLATFORM": target.setuptools,
    }


def repack_for_windows(wheel):
    """setuptools names modules as Linux does, and zig leaves an import library beside them."""
    run(sys.executable, "-m", "wheel", "unpack", "--dest", wheel.parent / "unpacked", wheel)
    (tree,) = (wheel.parent / "unpacked").iterdir()
    for module in tree.glob("microcore/*.abi3.so"):
        module.rename(module.with_name(module.name.replace(".abi3.so", ".pyd")))
    for library in tree.glob("microcore/*.lib"):
        library.unlink()
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", WHEELS, tree)


def build_wheel(source, target, folder):
    variables = toolchain(target, fetch_python(target, folder / "python"))
    run(*BUILD, "--wheel", "--outdir", folder, source, **variables)
    (wheel,) = folder.glob("*.whl")
    if target.system == "linux":
        run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", WHEELS, wheel)
    elif target.system == "win":
        repack_for_windows(wheel)
    else:
        shutil.move(wheel, WHEELS)


def main(names):
    for old in *WHEELS.glob("microarray_core-*.whl"), *WHEELS.glob("microarray_core-*.tar.gz"):
        old.unlink()
    run(*BUILD, "--sdist", "--outdir", WHEELS, WHEELS.parent)
    (sdist,) = WHEELS.glob("microarray_core-*.tar.gz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sdist) as archive:
        # One tree for all, so that Cython runs once.
        archive.extractall(scratch, filter="data")
        (source,) = Path(scratch).iterdir()
        for name in names:
            build_wheel(source, TARGETS[name], Path(scratch, name))
            print(TARGETS[name].wheel().name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
