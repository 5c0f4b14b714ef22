"""Sites on loopback that a test states in a few lines, and that record what they see.

They speak raw HTTP from threads, so they can misbehave and can serve another process. Arrival
times are the kernel's, and a reply counts as ended just before its last write, so a busy machine
can hide an offence but never invent one.
"""

import contextlib
import gzip
import json
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

SO_TIMESTAMPNS = 35
SLACK = 0.002


@dataclass
class Hit:
    path: str
    headers: dict
    start: float
    end: float | None = None
    method: str = "GET"
    body: bytes = b""


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = "text/html"
    latency: float = 0

    def encode(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = {"Content-Type": self.type, "Content-Length": len(body)} | self.headers
        lines = "".join(f"{k}: {v}\r\n" for k, v in headers.items() if v is not None)
        return f"HTTP/1.1 {self.status} X\r\n{lines}\r\n".encode("latin-1") + body


@dataclass
class Raw:
    """Bytes to send in place of a reply. The connection then closes."""

    pieces: object = ()
    pause: float = 0


def page(*links, title="page", head="", body=""):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><title>{title}</title>{head}<body>{body}{anchors}"


def redirect(to, status=302, **headers):
    return Reply(
        "", status, {"Location": to} | {k.replace("_", "-"): v for k, v in headers.items()}
    )


def text(body, status=200):
    return Reply(body, status, type="text/plain")


def app(script, head=""):
    """An empty shell. Its script may await, and calls `show(html)` and `get(url, options)`."""
    return f"""<!doctype html><meta charset=utf-8>{head}<div id=root></div><script type=module>
        const show = html => document.getElementById("root").innerHTML = html;
        const get = (url, options) => fetch(url, options).then(reply => reply.text());
        {script}</script>"""


def script(code):
    return Reply(code, type="text/javascript")


def star(count, **reply):
    """A front page that links to `count - 1` others."""
    leaves = {f"/{n}": Reply(page(title=f"leaf {n}"), **reply) for n in range(1, count)}
    return {"/": Reply(page(*leaves), **reply)} | leaves


def tree(count, **reply):
    """`count` pages, each with five children."""

    def answer(hit):
        if hit.path == "/robots.txt":
            return Reply(status=404)
        first = 5 * int(hit.path[1:] or 0) + 1
        return Reply(page(*(f"/{n}" for n in range(first, min(first + 5, count)))), **reply)

    return {"*": answer}


class Site:
    """`routes` maps a path, or `*`, to a reply, a list of them in turn, or a function."""

    def __init__(self, address, routes, tls=None, name=None):
        self.address, self.routes, self.tls = address, routes, tls
        self.hits, self.connections, self.port = [], 0, 0
        self._clients = set()
        self.start()
        self.host = name or address
        self.origin = f"http{'s' * bool(tls)}://{self.host}:{self.port}"

    def url(self, path="/"):
        return self.origin + path

    @property
    def paths(self):
        """What was asked for, less robots.txt. In order of arrival, whichever thread woke first."""
        hits = sorted(self.hits, key=lambda hit: hit.start)
        return [hit.path for hit in hits if hit.path != "/robots.txt"]

    def start(self):
        self._listener = socket.create_server((self.address, self.port), backlog=256)
        self._listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def stop(self):
        for each in (self._listener, *self._clients):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                client = stack.enter_context(self.tls.wrap_socket(client, server_side=True))
            self._clients.add(client)
            stack.callback(self._clients.discard, client)
            while hit := self._read(client):
                self.hits.append(hit)
                reply = self._answer(hit)
                if isinstance(reply, Raw):
                    for piece in reply.pieces:
                        client.sendall(piece)
                        time.sleep(reply.pause)
                    return
                time.sleep(reply.latency)
                hit.end = time.time()
                client.sendall(reply.encode())

    def _answer(self, hit):
        reply = self.routes.get(hit.path, self.routes.get("*", Reply("not found", 404)))
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        reply = reply(hit) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str | bytes) else reply

    def _read(self, client):
        head, start = b"", None
        while b"\r\n\r\n" not in head:
            data, notes = (client.recv(65536), []) if self.tls else client.recvmsg(65536, 64)[:2]
            if not data or not (head + data)[:1].isalpha():
                return None
            seconds, nanoseconds = struct.unpack("qq", notes[0][2]) if notes else (time.time(), 0)
            head, start = head + data, start or seconds + nanoseconds / 1e9
        head, _, body = head.partition(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").strip().split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        while len(body) < int(headers.get("content-length", 0)) and (data := client.recv(65536)):
            body += data
        method, path, _ = first.split(" ", 2)
        return Hit(path, headers, start, method=method, body=body)


class Web:
    def __init__(self):
        self.sites = []
        self.names = {}  # the whole of DNS, as far as a test can see

    def site(self, routes, *, address=None, name=None, tls=None):
        number = len(self.sites)
        address = address or f"127.0.{1 + number // 250}.{1 + number % 250}"
        self.sites.append(Site(address, routes, tls, name))
        if name:
            self.names[name] = address
        return self.sites[-1]

    def close(self):
        for site in self.sites:
            site.stop()


def gaps(*sites):
    starts = sorted(hit.start for site in sites for hit in site.hits)
    return [later - earlier for earlier, later in pairwise(starts)]


def keeps_delay(delay, *sites):
    return min(gaps(*sites)) >= delay - SLACK


def peak(*sites):
    """The most requests that were in flight at once."""
    hits = [hit for site in sites for hit in site.hits if hit.end]
    most = now = 0
    for _, step in sorted([(hit.start, 1) for hit in hits] + [(hit.end, -1) for hit in hits]):
        now += step
        most = max(most, now)
    return most


def lines(out):
    """A crawl's records by URL. Fails on a torn line, or on a URL that stands twice."""
    content = Path(out, "pages.jsonl").read_bytes()
    assert content.endswith(b"\n") or not content
    records = [json.loads(line) for line in content.splitlines()]
    by_url = {record["url"]: record for record in records}
    assert len(by_url) == len(records)
    return by_url


def items(out):
    return [json.loads(line) for line in Path(out, "items.jsonl").read_bytes().splitlines()]


def archived(out):
    """The URLs of a crawl's WARC responses, once warcio has checked every record."""
    urls = []
    for path in sorted(Path(out).glob("*.warc.gz")):
        with path.open("rb") as file:
            gzip.decompress(file.read())
            file.seek(0)
            for record in ArchiveIterator(file, check_digests="raise"):
                record.content_stream().read()
                assert record.digest_checker.passed or record.length == 0  # it checks no empty one
                if record.rec_type == "response":
                    urls.append(record.rec_headers["WARC-Target-URI"])
    return urls


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


COMMAND = [sys.executable, "-m", "crawler"]
