"""A stand-in for GEO and the gene sets' publishers: a real HTTP server on loopback."""

import gzip
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FTP, WEB = "/ftp.ncbi.nlm.nih.gov/geo", "/www.ncbi.nlm.nih.gov/geo"
CAPTCHA = b"<html><head><title>Checking your browser - reCAPTCHA</title></head></html>"


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: int | None = None  # bytes, after which the connection is closed or stalls
    stalls: bool = False


class Mirror(ThreadingHTTPServer):
    """`replies` has each path's bytes, its reply, or a list of replies whose last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests, self.headers = {}, [], []
        self.closing = threading.Event()
        self.address = f"http://127.0.0.1:{self.server_port}"

    def add(self, accession, folder, name, content):
        """Serve a file in GEO's layout. Returns its path."""
        kind = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}[accession[:3]]
        stub = f"{accession[:3]}{int(accession[3:]) // 1000 or ''}nnn"
        path = f"{FTP}/{kind}/{stub}/{accession}/{folder}/{name}"
        packs = isinstance(content, str) and name.endswith(".gz")
        self.replies[path] = gzip.compress(content.encode()) if packs else content
        return path

    def add_query(self, accession, view, content):
        path = f"{WEB}/query/acc.cgi?targ=self&acc={accession}&form=text&view={view}"
        self.replies[path] = content.encode() if isinstance(content, str) else content


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.headers.append(dict(self.headers))
        reply = self.server.replies.get(self.path, Reply(b"Not found", 404))
        if isinstance(reply, list):
            reply = reply.pop(0) if reply[1:] else reply[0]
        reply = Reply(reply) if isinstance(reply, bytes) else reply
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(reply.body[: reply.sent])
        if reply.stalls:
            self.server.closing.wait(30)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
