"""A file name for each URL: safe on any file system, and never another URL's."""

import hashlib
import posixpath
import re
import sqlite3
import unicodedata
from urllib.parse import unquote

from crawler import urls

HTML_SUFFIXES = (".html", ".htm", ".xhtml")

_UNSAFE = re.compile(r"[^\w.,+=@()~ -]|^[. ]|[. ]$")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 120  # bytes
_LONGEST_PATH = 600


class Names:
    """Kept in a temporary database, so that memory stays flat."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "CREATE TABLE taken (folded PRIMARY KEY, is_folder);"
            "CREATE TABLE files (url PRIMARY KEY, name UNIQUE);"
        )

    def give(self, url: str, suffix: str, instead_of: tuple[str, ...] = ()) -> str:
        """The name ends in `suffix`, which takes the place of any of `instead_of`."""
        address, query_mark, _ = urls.target_of(url).partition("?")
        if route := urls.route_in(url):  # `/app/#/guide` is stored as `/app/guide`
            path, mark, _ = route.lstrip("#!/").partition("?")
            address, query_mark = f"{address.removesuffix('/')}/{path}", query_mark or mark
        host, port = urls.address_of(urls.origin_of(url))
        *folders, last = [host + port, *map(unquote, address.split("/")[1:])]
        stem, own_suffix = posixpath.splitext(last or "index")
        if own_suffix.lower() not in (suffix, *instead_of):
            stem += own_suffix
        if len("/".join(folders).encode()) > _LONGEST_PATH:
            folders = folders[:1]
        path = ""
        for folder in folders:
            path += _safe(folder)
            while not self._take(path, is_folder=True):
                path += "_"
            path += "/"
        tag = "-" + hashlib.sha256(url.encode()).hexdigest()[:8]
        stem = path + _safe(stem)
        if query_mark:
            stem += tag
        while not self._take(stem + suffix, is_folder=False):
            stem += tag
        self._db.execute("INSERT INTO files VALUES (?, ?)", (url, stem + suffix))
        return stem + suffix

    def of(self, url: str) -> str | None:
        found = self._db.execute("SELECT name FROM files WHERE url = ?", (url,)).fetchone()
        return found[0] if found else None

    def take_back(self, url: str) -> None:
        self._db.execute("DELETE FROM files WHERE url = ?", (url,))

    def is_given(self, name: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM files WHERE name = ?", (name,)).fetchone())

    def close(self) -> None:
        self._db.close()

    def _take(self, path: str, *, is_folder: bool) -> bool:
        folded = unicodedata.normalize("NFKD", path).casefold()  # as some file systems compare
        sql = "SELECT is_folder FROM taken WHERE folded = ?"
        if found := self._db.execute(sql, (folded,)).fetchone():
            return bool(is_folder and found[0])
        self._db.execute("INSERT INTO taken VALUES (?, ?)", (folded, is_folder))
        return True


def _safe(name: str) -> str:
    name = name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
    name = _UNSAFE.sub("_", name) or "_"
    return f"_{name}" if _DEVICE.match(name) else name
