"""Check what can be known of the built wheels without running them. Arguments pick platforms."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import lief
from targets import TARGETS, WHEELS

SOURCE = WHEELS.parent / "src"
# What macOS's linker defines in every library.
LINKER_SYMBOLS = {"__mh_dylib_header", "___dso_handle"}
# Every Windows since 10 has the universal C runtime. python3.dll is the stable ABI.
WINDOWS_LIBRARIES = re.compile(r"python3\.dll|kernel32\.dll|api-ms-win-crt-[\w-]+\.dll")


def expect(what, found, wanted):
    if found != wanted:
        sys.exit(f"{what}: found {found}, but wanted {wanted}")


def check_linux(binary, target, entry):
    """auditwheel has checked the libraries and their symbols' versions."""
    machine = {"linux-64": "X86_64", "linux-aarch64": "AARCH64"}[target.conda]
    expect(f"{entry}, architecture", binary.header.machine_type.name, machine)
    expect(f"{entry}, exports", {function.name for function in binary.exported_functions}, {entry})


def check_windows(binary, target, entry):
    expect(f"{entry}, architecture", binary.header.machine.name, "AMD64")
    expect(f"{entry}, exports", {function.name for function in binary.exported_functions}, {entry})
    others = [name for name in binary.libraries if not WINDOWS_LIBRARIES.fullmatch(name.lower())]
    expect(f"{entry}, libraries that Windows lacks", others, [])


def check_macos(binary, target, entry):
    machine = {"osx-64": "X86_64", "osx-arm64": "ARM64"}[target.conda]
    expect(f"{entry}, architecture", binary.header.cpu_type.name, machine)
    least = ".".join(map(str, binary.build_version.minos[:2]))
    expect(f"{entry}, least macOS", least, target.setuptools.split("-")[1])
    exports = {symbol.name for symbol in binary.exported_symbols} - LINKER_SYMBOLS
    expect(f"{entry}, exports", exports, {f"_{entry}"})
    loaded = [each.name for each in binary.libraries if each.command.name != "ID_DYLIB"]
    expect(f"{entry}, libraries", loaded, ["/usr/lib/libSystem.B.dylib"])
    # The linker leaves any symbol that it can't find to be looked up at import.
    unresolved = {
        binding.symbol.name
        for binding in binary.bindings
        if binding.library_ordinal < 0 and not re.match(r"__?Py", binding.symbol.name)
    }
    expect(f"{entry}, undefined symbols that are not Python's", unresolved, set())
    if machine == "ARM64":
        expect(f"{entry}, the signature that Apple silicon needs", binary.has_code_signature, True)


CHECKS = {"linux": check_linux, "win": check_windows, "osx": check_macos}


def source_files():
    listing = ["git", "-C", SOURCE, "ls-files"]
    return set(subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split())


def check_wheel(target, folder):
    with zipfile.ZipFile(target.wheel()) as wheel:
        wheel.extractall(folder)
        names = {name for name in wheel.namelist() if not re.search(r"\.dist-info/|/$", name)}
    (record,) = folder.glob("*.dist-info/WHEEL")
    expect("The tag", f"Tag: cp311-abi3-{target.tag}" in record.read_text().splitlines(), True)
    suffix = ".pyd" if target.system == "win" else ".abi3.so"
    modules = {name for name in names if name.endswith(suffix)}
    sources = source_files()
    kernels = {name.replace(".pyx", suffix) for name in sources if name.endswith(".pyx")}
    expect("Files that are missing", (sources | kernels) - names, set())
    expect("Files that don't belong", names - sources - modules, set())
    for name in modules:
        entry = f"PyInit_{Path(name).name.removesuffix(suffix)}"
        CHECKS[target.system](lief.parse(folder / name), target, entry)


def main(names):
    lief.logging.disable()
    for name in names:
        target = TARGETS[name]
        with tempfile.TemporaryDirectory() as folder:
            check_wheel(target, Path(folder))
        subprocess.run([sys.executable, "-m", "abi3audit", "--strict", target.wheel()], check=True)
        print(f"{target.wheel().name} is in order", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
