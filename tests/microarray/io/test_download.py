import gzip
import hashlib
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mirror import CAPTCHA, Reply

from microarray.io import download as module
from microarray.io.download import DownloadError, Remote, download

TEXT = b"^PLATFORM = GPL1\n" + b"".join(b"%d\tGENE\n" % n for n in range(20_000)) + b"!table_end\n"
PACKED = gzip.compress(TEXT)
PATH = "/site.example/table.gz"
REMOTE = Remote(f"https:/{PATH}", "table.gz", rb"\^", rb"table_end")
UNSIZED = {"Content-Length": None}


def cached(tmp_path):
    return [path.name for path in (tmp_path / "cache").rglob("*")]


def test_a_file_is_fetched_once_and_again_on_request(mirror):
    mirror.replies[PATH] = PACKED
    seen = []
    assert download(REMOTE, progress=lambda *step: seen.append(step)).path.read_bytes() == PACKED
    assert seen[-1] == (len(PACKED), len(PACKED))
    record = download(REMOTE).record()
    assert (record.address, record.sha256) == (REMOTE.address, hashlib.sha256(PACKED).hexdigest())
    assert mirror.requests == [PATH]
    mirror.replies[PATH] = TEXT
    assert download(REMOTE, refresh=True).path.read_bytes() == TEXT


FAILURES = {
    "403": (Reply(status=403), "status 403"),
    "404": (Reply(status=404), "status 404"),
    "429": (Reply(status=429), "status 429"),
    "503": (Reply(status=503), "status 503"),
    "cut": (Reply(PACKED, sent=900), "cut off"),
    "cut, packed, of no stated size": (Reply(PACKED, headers=UNSIZED, sent=900), "cut off"),
    "cut text of no stated size": (Reply(TEXT, headers=UNSIZED, sent=900), "cut off"),
    "damaged": (Reply(PACKED[:-8] + bytes(8)), "damaged"),
    "empty": (Reply(), "cut off"),
    "stall": (Reply(PACKED, sent=900, stalls=True), "stopped answering"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_retried_and_never_kept(mirror, tmp_path, monkeypatch, name):
    reply, message = FAILURES[name]
    monkeypatch.setattr(module, "TIMEOUT", 0.2 if reply.stalls else 30)
    mirror.replies[PATH] = reply
    with pytest.raises(DownloadError, match=f"{message}.*by hand from {REMOTE.address}"):
        download(REMOTE)
    assert not cached(tmp_path) and len(mirror.requests) <= 4
    monkeypatch.setattr(module, "TIMEOUT", 2)
    mirror.replies[PATH] = [reply, PACKED]
    assert download(REMOTE).path.read_bytes() == PACKED


@pytest.mark.parametrize(
    ("page", "message"), [(CAPTCHA, "a CAPTCHA"), (b"<p>Oops", "another page")]
)
def test_a_page_with_status_200_does_not_replace_the_file(mirror, page, message):
    mirror.replies[PATH] = [PACKED, page]
    download(REMOTE)
    with pytest.raises(DownloadError, match=message):
        download(REMOTE, refresh=True)
    assert REMOTE.path.read_bytes() == PACKED


def test_retry_after_is_heeded_up_to_a_limit(mirror, monkeypatch):
    pauses = []
    monkeypatch.setattr(module, "sleep", pauses.append)
    mirror.replies[PATH] = [Reply(status=429, headers={"Retry-After": n}) for n in (7, "?", 3600)]
    with pytest.raises(DownloadError, match="429"):
        download(REMOTE)
    assert pauses == [7, 0]


def test_a_redirect_is_followed_and_no_password_is_sent(mirror, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    mirror.replies = {PATH: Reply(status=302, headers={"Location": "/moved"}), "/moved": PACKED}
    assert download(REMOTE).path.read_bytes() == PACKED
    assert not any("Authorization" in headers for headers in mirror.headers)


def test_a_proxy_is_used(mirror, monkeypatch):
    monkeypatch.setenv("http_proxy", mirror.address)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.setenv(name, "")
    mirror.replies[mirror.address + PATH] = PACKED  # A proxy is asked for the whole address.
    assert download(REMOTE).path.read_bytes() == PACKED


def test_certificates_are_checked(mirror, tmp_path, monkeypatch):
    trustme = pytest.importorskip("trustme")
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    mirror.socket = context.wrap_socket(mirror.socket, server_side=True)
    mirror.replies[PATH] = PACKED
    monkeypatch.setenv("MICROARRAY_MIRROR", mirror.address.replace("http", "https"))
    with pytest.raises(DownloadError, match="no secure connection"):
        download(REMOTE)
    authority.cert_pem.write_to_path(tmp_path / "trusted.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "trusted.pem"))
    assert download(REMOTE).path.read_bytes() == PACKED


@pytest.mark.parametrize("headers", [{}, UNSIZED])
def test_a_file_past_the_limit_is_refused(mirror, tmp_path, monkeypatch, headers):
    monkeypatch.setattr("microarray.io.limits.MOST_UNPACKED_BYTES", 1000)
    mirror.replies[PATH] = Reply(TEXT, headers=headers)
    with pytest.raises(DownloadError, match="too large"):
        download(REMOTE)
    assert not cached(tmp_path) and len(mirror.requests) == 1


def test_without_a_network_the_cache_serves(mirror, monkeypatch):
    mirror.replies[PATH] = PACKED
    download(REMOTE)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MICROARRAY_MIRROR", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        assert download(REMOTE).path.read_bytes() == PACKED
        with pytest.raises(DownloadError, match="Check the network"):
            download(REMOTE, refresh=True)


def test_runs_at_once_leave_one_whole_file(mirror, tmp_path):
    mirror.replies[PATH] = PACKED
    script = (
        "from microarray.io.download import *\n"
        f"for _ in range(10): assert len(download({REMOTE!r}, refresh=True).path.read_bytes())"
        f" == {len(PACKED)}"
    )
    with ThreadPoolExecutor() as pool:
        runs = pool.map(subprocess.run, [[sys.executable, "-c", script]] * 2)
        assert [run.returncode for run in runs] == [0, 0]
    assert cached(tmp_path) == ["table.gz"]
