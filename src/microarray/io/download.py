"""Public files, downloaded once into a cache. No other module touches the network."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from time import sleep
from typing import IO, TYPE_CHECKING

from microarray.core.errors import InputError
from microarray.core.origin import Download
from microarray.core.parallel import Progress, progress_reporter
from microarray.io import limits
from microarray.io.replacing import replaced_whole
from microarray.io.text import unpacked

if TYPE_CHECKING:
    import requests

TIMEOUT = 30  # seconds without a byte
PAUSES: tuple[float, ...] = (0.5, 2.0, 6.0)  # seconds before each retry
_LONGEST_PAUSE = 120  # that a server may ask for
_PASSING = {403, 408, 429, 500, 502, 503, 504}  # NCBI's 403s pass too


class DownloadError(InputError):
    """A file could not be downloaded. `page` is what the server sent in its place."""

    page = ""


class NotFoundError(DownloadError):
    """The server has no such file."""


class _HopelessError(DownloadError):
    """A failure that another file of the same server would meet too, such as no network."""


@dataclass(frozen=True)
class Remote:
    """A file on a server, with patterns for how its unpacked content starts and ends."""

    address: str
    name: str  # ours, never a server's
    starts: bytes
    ends: bytes = b""

    @property
    def path(self) -> Path:
        from platformdirs import user_cache_path

        cache = os.environ.get("MICROARRAY_CACHE") or user_cache_path("microarray", False)
        return Path(cache, self.name).expanduser()

    def record(self) -> Download:
        """Where the cached file came from, and when."""
        day = datetime.fromtimestamp(self.path.stat().st_mtime, UTC).date()
        with self.path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return Download(self.name, self.address, day.isoformat(), checksum)


def download(*choices: Remote, refresh: bool = False, progress: Progress = None) -> Remote:
    """The first of `choices` that is in the cache or, failing that, the first that can be had."""
    for remote in () if refresh else choices:
        if remote.path.is_file():
            return remote
    failures: list[DownloadError] = []
    for remote in choices:
        try:
            _fetch(remote, progress)
        except _HopelessError:
            raise
        except DownloadError as error:
            failures.append(error)
        else:
            return remote
    raise min(failures, key=lambda error: isinstance(error, NotFoundError))


def _fetch(remote: Remote, progress: Progress) -> None:
    import requests

    remote.path.parent.mkdir(parents=True, exist_ok=True)
    for attempt in count():
        pauses, asked_pause = PAUSES, 0.0
        try:
            with _request(remote.address) as response:
                if (status := response.status_code) == 200:
                    return _store(response, remote, progress)
                asked_pause = _retry_after(response)
            kind = NotFoundError if status == 404 else DownloadError
            failure = _failure(kind, remote, f"the server answered with status {status}")
            # A 404 seldom passes, and is the usual answer where there is a second choice.
            pauses = PAUSES if status in _PASSING else PAUSES[:1] if status == 404 else ()
        except requests.exceptions.SSLError as error:
            reason = "no secure connection could be made. REQUESTS_CA_BUNDLE names certificates"
            raise _failure(_HopelessError, remote, f"{reason} to trust") from error
        except (requests.ConnectionError, requests.Timeout):
            reason = "the server can't be reached, or stopped answering. Check the network"
            failure = _failure(_HopelessError, remote, reason)
        except (requests.RequestException, EOFError):
            failure = _failure(DownloadError, remote, "the download was cut off or damaged")
        if attempt >= len(pauses) or asked_pause > _LONGEST_PAUSE:
            raise failure
        sleep(max(asked_pause, pauses[attempt]))


def _request(address: str) -> "requests.Response":
    import requests

    if mirror := os.environ.get("MICROARRAY_MIRROR"):
        address = f"{mirror.rstrip('/')}/{address.removeprefix('https://')}"
    with requests.Session() as session:
        settings = session.merge_environment_settings(address, {}, True, None, None)
        session.trust_env = False  # or it would send the passwords in ~/.netrc
        return session.get(address, timeout=TIMEOUT, **settings)


def _retry_after(response: "requests.Response") -> float:
    from urllib3 import Retry, exceptions

    with suppress(exceptions.InvalidHeader):
        return Retry().get_retry_after(response.raw) or 0.0
    return 0.0


def _store(response: "requests.Response", remote: Remote, progress: Progress) -> None:
    room = min(limits.MOST_UNPACKED_BYTES, shutil.disk_usage(remote.path.parent).free // 2)
    stated = response.raw.length_remaining or 0
    with (
        replaced_whole([remote.path]) as (draft,),
        draft.open("w+b") as file,
        progress_reporter(progress, stated, remote.name) as report,
    ):
        chunks: Iterator[bytes] = response.iter_content(1 << 16)
        while max(stated, file.tell()) <= room:
            if not (chunk := next(chunks, b"")):
                break
            file.write(chunk)
            report(file.tell())
        else:
            reason = f"it is over {room >> 20:,} MiB, too large to read or for the free disk space"
            raise _failure(_HopelessError, remote, reason)
        start, end = _start_and_end(file)
        if not re.match(remote.starts, start, re.IGNORECASE | re.DOTALL):
            is_captcha = b"captcha" in start.lower()
            sent = "a CAPTCHA, which only a browser can answer" if is_captcha else "another page"
            failure = _failure(DownloadError, remote, f"the server sent {sent}")
            failure.page = start.decode(errors="replace")
            raise failure
        if not re.search(remote.ends, end, re.IGNORECASE):
            raise EOFError


def _start_and_end(file: IO[bytes]) -> tuple[bytes, bytes]:
    """Going through a packed file also checks its checksum."""
    start = end = b""
    try:
        with unpacked(file) as content:
            for chunk in content.chunks():
                start, end = start or chunk, (end + chunk[-100:])[-100:]
    except InputError as error:
        if error.__cause__ or not start:
            raise EOFError from error
        raise
    return start, end


def _failure(kind: type[DownloadError], remote: Remote, reason: str) -> DownloadError:
    return kind(
        f"{remote.name} could not be downloaded: {reason}. You can download it by hand from "
        f"{remote.address} and give the file instead."
    )
