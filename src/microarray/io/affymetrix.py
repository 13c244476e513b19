"""Affymetrix's raw scans, and the archives that they come in."""

from microarray.core.errors import InputError


def refuse_raw(start: bytes) -> None:
    if start.startswith((b"[CEL]", b"\xef\xbb\xbf[CEL]", b"@\0\0\0\4\0\0\0", b";\1\0\0")):
        kind = "a raw CEL scan"
    elif start[257:262] == b"ustar":
        kind = "a tar archive, as GEO packs raw scans"
    else:
        return
    raise InputError(
        f"It is {kind}. Give the series matrix, or another table of expression values."
    )
