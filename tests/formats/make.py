"""Stores small crawls with a released version, for test_formats.py to open.

    python -m tests.formats.make PYTHON tests/formats/N

PYTHON has the version that writes format N installed, or PYTHONPATH names a checkout of it. Each
archive holds the crawl's folder `out`, what that version exported as `expected.jsonl`, and for
PostgreSQL a `dump.sql`.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tests.formats import library
from tests.formats.library import MAPS, MUSEUM, SHELF, SHOP
from tests.postgres import Server, find_programs
from tests.web import Raw, Web, wait_until


@dataclass(frozen=True)
class Stage:
    """A crawl, and how far it was taken."""

    seeds: list
    settings: dict
    routes: Callable
    has_handlers: bool = False
    editions: Callable = list  # gives the routes that change before each refresh
    killed_at: str | None = None  # the last run dies while it waits for this URL
    killed_after: tuple = ()  # and once it has saved these

    def latest_routes(self):
        routes = self.routes()
        for edition in self.editions():
            routes |= edition
        return routes


_PLAIN = {"delay": 0, "private_hosts": "all"}
_LIBRARY = Stage(library.SEEDS, library.SETTINGS, library.routes)
_KILLED = replace(_LIBRARY, killed_at=SHELF[4], killed_after=(*SHELF[:4], MAPS))
_MUSEUM = Stage([f"{MUSEUM}/"], _PLAIN | {"fields": ["text"]}, library.museum)
_SHOP = Stage([f"{SHOP}/"], _PLAIN, library.shop, has_handlers=True)

STAGES = {
    "finished": _LIBRARY,
    "killed": _KILLED,
    "killed-refresh": replace(_KILLED, editions=lambda: [{}]),
    "refreshed": replace(_LIBRARY, editions=library.editions),
    "rendered": replace(_MUSEUM, editions=library.museum_editions),
    "killed-rendered": replace(
        _MUSEUM,
        settings=_MUSEUM.settings | {"archive": False},  # so the database holds its sub-requests
        killed_at=f"{MUSEUM}/coins",
        killed_after=(f"{MUSEUM}/#/plan",),
    ),
    "items": _SHOP,
    "killed-items": replace(_SHOP, killed_at=f"{SHOP}/tea/3", killed_after=(f"{SHOP}/tea/2",)),
}
FORMATS = {1: ["finished", "killed", "killed-refresh"], 2: list(STAGES)}


def write_config(folder, settings):
    def lines(table, prefix=""):
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(value, f"{key}.")
            else:
                yield f"{prefix}{key} = {json.dumps(value)}\n"

    (folder / "config.toml").write_text("".join(lines(settings)))


def export(python, folder, source):
    command = [python, "-m", "crawler", "export", *source]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout


def crawl(python, folder, stage, site, source):
    scraper = Path(__file__).with_name("scraper.py")
    command = [python, scraper] if stage.has_handlers else [python, "-m", "crawler"]
    flags = []
    for edition in stage.editions():
        subprocess.run(command + flags, cwd=folder, check=True)
        site.routes |= edition
        flags = ["--refresh"]
    if not stage.killed_at:
        subprocess.run(command + flags, cwd=folder, check=True)
        return

    def has_saved_enough():
        records = map(json.loads, export(python, folder, source).splitlines())
        saved = {record["url"] for record in records if not flags or record["change"]}
        return saved.issuperset(stage.killed_after)

    is_reached, is_dead = threading.Event(), threading.Event()
    site.routes[stage.killed_at] = lambda hit: is_reached.set() or (is_dead.wait() and Raw())
    with subprocess.Popen(command + flags, cwd=folder) as process:
        try:
            wait_until(lambda: is_reached.is_set() and has_saved_enough())
        finally:
            process.kill()
    is_dead.set()


def dump(server):
    """Without the `\\restrict` lines, which an older psql does not know."""
    command = [find_programs() / "pg_dump", "--no-owner", server.url]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines(True)
    return b"".join(line for line in lines if not line.startswith((b"\\restrict", b"\\unrestrict")))


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def make(python, name, server, archive):
    stage = STAGES[name]
    with tempfile.TemporaryDirectory() as path, contextlib.closing(Web()) as web:
        folder, site = Path(path), web.site(stage.routes())
        own = {"seeds": stage.seeds, "out": "out", "name": name, "proxy": site.url()}
        write_config(folder, stage.settings | own | ({"database": server.url} if server else {}))
        shared = server and [server.url, "--name", name]
        crawl(python, folder, stage, site, shared or ["out"])

        shutil.copytree(folder / "out", folder / "copy")  # reading would tidy a killed crawl up
        (folder / "expected.jsonl").write_bytes(export(python, folder, shared or ["copy"]))
        names = ["out", "expected.jsonl"]
        if server:
            (folder / "dump.sql").write_bytes(dump(server))
            names.append("dump.sql")
        with tarfile.open(archive, "w:xz") as tar:
            for each in names:
                tar.add(folder / each, each, filter=without_owner)


def main(python, target):
    target.mkdir(exist_ok=True)
    for name in FORMATS[int(target.name)]:
        make(python, name, None, target / f"sqlite-{name}.tar.xz")
        with contextlib.closing(Server(find_programs())) as server:
            make(python, name, server, target / f"postgres-{name}.tar.xz")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
