"""Which kind of raw files a path holds, told from their content."""

import re
from pathlib import Path

from microarray.core.errors import InputError, listed
from microarray.io import archives, illumina
from microarray.io.affymetrix.cel import SCANS
from microarray.io.archives import Kind
from microarray.io.options import Found, Options
from microarray.io.spots.files import SPOTS
from microarray.io.table import delimited
from microarray.io.text import PathLike, Text

_SCANNED = {"Affymetrix CEL files": SCANS, "Agilent, GenePix or Spot files": SPOTS}
_KINDS = SCANS, SPOTS, illumina.PROFILES, illumina.IDATS  # a table may lie beside its scans
_ANY = Kind(
    "(cel|gpr|spot|idat)",
    lambda start: any(kind.recognises(start) for kind in _KINDS),
    "It holds no CEL files, nor raw files of Agilent, GenePix, Spot or GenomeStudio. Give the "
    "series matrix, or another table of expression values.",
)


def kind_in(path: Path) -> Kind | None:
    """None for a matrix, which an Illumina profile on its own is."""
    files: dict[Kind, list[str]] = {kind: [] for kind in _KINDS}
    if archives.is_collection(path):
        for member in archives.members([path], _ANY, only_starts=True):
            files[next(kind for kind in _KINDS if member.is_of(kind))].append(member.name)
    else:
        for kind in SCANS, SPOTS, illumina.IDATS:
            files[kind] += [path.name] * archives.may_hold(path, kind)
    if all(files[kind] for kind in _SCANNED.values()):
        both = " and ".join(f"{name} ({listed(files[kind], 2)})" for name, kind in _SCANNED.items())
        raise InputError(f"{path.name} holds both {both}. Put each kind in a folder of its own.")
    found = next((kind for kind in _KINDS if files[kind]), None)
    if found is illumina.IDATS:
        raise InputError(f"{path.name}: {illumina.IDAT_ADVICE}")
    return found


def illumina_files(
    folder: Path | None, platforms: list[PathLike]
) -> tuple[archives.Member | None, Found | None, list[PathLike]]:
    """The sample profile in a folder or archive, any control profile, and the other `platforms`."""
    lone = [path for path in map(Path, platforms) if not archives.is_collection(path)]
    given = [path for path in lone if archives.may_hold(path, illumina.CONTROLS)]
    profiles, controls = [], []
    for member in archives.members(given + ([folder] if folder else []), illumina.PROFILES):
        with member.opened() as content:
            first = next(content.chunks()).replace(b"\0", b"").upper()
            if first.count(b"NEGATIVE") > first.count(b"\n") / 2:  # as most control probes are
                has_ids = re.search(rb"TargetID\W+ProbeID\b", content.start()) is not None
                options = Options(("ProbeID",) * has_ids, quantitation="AVG_Signal")
                controls.append(delimited.read(Text.of(content), options))
            else:
                profiles.append(member)
    if len(profiles) != bool(folder) or len(controls) > 1:
        raise InputError(
            "Give one Sample Probe Profile with all the samples, and at most one Control Probe "
            f"Profile with NEGATIVE probes. Control profiles: {len(controls)}. Others: "
            f"{listed(member.name for member in profiles) or 'none'}."
        )
    others = [item for item in platforms if Path(item) not in given]
    return next(iter(profiles), None), next(iter(controls), None), others
