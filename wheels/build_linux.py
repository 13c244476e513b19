"""Build the sdist, and from it manylinux abi3 wheels, into this folder.

zig's C compiler targets an old glibc on either architecture, so no container is needed.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

WHEELS = Path(__file__).resolve().parent
ARCHITECTURES = ("x86_64", "aarch64")
GLIBC = "2.17"


def run(module, *arguments, **variables):
    # auditwheel looks for patchelf on the path.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", module, *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"PATH": path} | variables, check=True)


def configuration_headers(architecture, folder):
    """Debian's pyconfig.h only includes <TRIPLET/python3.X/pyconfig.h>; let that resolve.

    What the stable ABI takes from it is the same on both architectures.
    """
    host = Path("/usr/include") / sysconfig.get_config_var("MULTIARCH")
    headers = folder / "include" / f"{architecture}-linux-gnu"
    headers.mkdir(parents=True)
    for python in host.glob("python3*"):
        (headers / python.name).symlink_to(python)
    return headers.parent


def build_wheel(sdist, architecture, folder):
    import ziglang

    zig = Path(ziglang.__file__).parent / "zig"
    compiler = shlex.join([str(zig), "cc", "-target", f"{architecture}-linux-gnu.{GLIBC}"])
    run(
        *("pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, sdist),
        CC=compiler,
        LDSHARED=f"{compiler} -shared -s",
        CFLAGS=f"-DNDEBUG -fwrapv -I{configuration_headers(architecture, folder)}",
        _PYTHON_HOST_PLATFORM=f"linux-{architecture}",
    )
    run("auditwheel", "repair", "--wheel-dir", WHEELS, *folder.glob("*.whl"))


def main():
    for old in *WHEELS.glob("microarray_core-*.whl"), *WHEELS.glob("microarray_core-*.tar.gz"):
        old.unlink()
    run("build", "--quiet", "--sdist", "--outdir", WHEELS, WHEELS.parent)
    (sdist,) = WHEELS.glob("microarray_core-*.tar.gz")
    for architecture in ARCHITECTURES:
        with tempfile.TemporaryDirectory() as folder:
            build_wheel(sdist, architecture, Path(folder))
        (wheel,) = WHEELS.glob(f"*abi3*manylinux_{GLIBC.replace('.', '_')}_{architecture}*.whl")
        run("abi3audit", "--strict", wheel)
        print(wheel.name)


if __name__ == "__main__":
    main()
