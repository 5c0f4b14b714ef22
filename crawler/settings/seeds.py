"""Seeds as people give them: URLs, lists of them, and sheets saved from a spreadsheet."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote_to_bytes

import msgspec
from w3lib.encoding import html_to_unicode

from crawler import limits, urls
from crawler.errors import ConfigError
from crawler.models import GivenRequest, Payload
from crawler.request import Request
from crawler.settings import secret_headers

log = logging.getLogger(__name__)

_SAMPLE_LINES = 200
_WARNINGS = 20
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"
_QUOTES = "\"'“”‘’<>"  # noqa: RUF001
_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_BARE = re.compile(
    r"([^\s/:@]+:[^\s/@]*@)?"
    r"(localhost|\d{1,3}(\.\d{1,3}){3}|\[[\da-f:]+\]|([\w-]+\.)+[^\W\d][\w-]+\.?|[a-z][\w-]*(?=:\d))"
    r"(:\d+)?([/?#]|$)",
    re.IGNORECASE,
)
_AUTHORITY = re.compile(r"([\w-]+(\.[\w-]+)*\.?|\[[\da-f:]+\])(:\d+)?")
# A password with a / ? or # in it parses as a port and a path, and would be sent and stored.
_UNESCAPED_PASSWORD = re.compile(
    r"\w+://([^/?#:]+:[/?#].*|(?!localhost:)[^/?#:.\[]+:\d+[/?#].*[^/])@", re.IGNORECASE
)
_COMMENT = re.compile(r"(^|\s)#.*")
_URL_HEADER = re.compile(r"(seed|start|page)?[ _-]?(url|uri|link|address|web ?site|seed)s?")


class Seed(NamedTuple):
    url: str
    authorization: str | None = None
    payload: Payload | None = None


def seed_from(text: str) -> Seed | None:
    """A bare host means https."""
    text = text.strip(_PADDING)
    if text[:1] in _QUOTES:
        text = text.strip(_QUOTES).strip(_PADDING)
    if len(text) > limits.URL_LENGTH:
        return None
    if not _SCHEME.match(text):
        if not _BARE.match(text) or " " in text:
            return None
        text = f"https://{text}"
    url = urls.resolve_page(text)
    if not url or not _AUTHORITY.fullmatch(urls.origin_of(url).partition("//")[2]):
        return None
    if "@" in text and (credentials := urls.credentials_of(text)):
        token = base64.b64encode(unquote_to_bytes(":".join(credentials))).decode()
        return Seed(url, f"Basic {token}")
    if "@" in text and _UNESCAPED_PASSWORD.match(text):
        return None
    return Seed(url)


def seed_of(given: str | Request) -> Seed:
    """For what a program gives, which cannot be a file."""
    text = given.url if isinstance(given, Request) else str(given)
    if (seed := seed_from(text)) is None:
        raise ConfigError(f"{urls.without_credentials(text)!r} is not an http(s) URL")
    return seed._replace(payload=given.payload()) if isinstance(given, Request) else seed


class SeedFile:
    """Read anew each time, line by line, so that its size costs no memory."""

    def __init__(self, name: str, content: bytes | None = None) -> None:
        self.name, self._content = name, content
        self._reported: set[int] = set()
        with self.open() as file:
            head = file.read(limits.SEED_LINE)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
            raise ConfigError(f"{name} is an office document; save it as CSV or plain text")
        whole_lines = head[: head.rfind(b"\n") + 1] if len(head) == limits.SEED_LINE else head
        self._encoding = html_to_unicode(None, whole_lines)[0]
        sample = list(islice(self._lines(), _SAMPLE_LINES))
        self._delimiter = self._find_delimiter([line for _, line in sample])
        self._column, self._first_line = 0, 0
        if self._delimiter:
            self._column, self._first_line = self._find_column(sample)

    def open(self) -> BinaryIO:
        try:
            return open(self.name, "rb") if self._content is None else io.BytesIO(self._content)
        except OSError as error:
            raise ConfigError(f"{self.name}: {error.strerror}") from None

    def __iter__(self) -> Iterator[Seed]:
        return self._seeds(self._rows(self._lines()))

    def survey(self) -> tuple[bytes, list[Seed]]:
        """As `Seeds.survey`. Only the rows that may hold a password are parsed."""
        digest, seeds = hashlib.sha256(), list[Seed]()
        for number, cells in self._rows(self._lines()):
            text = "\t".join(cells)
            if "@" not in text:
                digest.update(f"{text}\n".encode())
                continue
            for seed in self._seeds([(number, cells)]):
                digest.update(f"{seed.url}\n".encode())
                if seed.authorization:
                    seeds.append(seed)
        return digest.digest(), seeds

    def _seeds(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[Seed]:
        for number, cells in rows:
            cell = cells[self._column] if self._column < len(cells) else ""
            text = _COMMENT.sub("", cell) if "#" in cell and not self._delimiter else cell
            if number < self._first_line or not "".join(cells).strip(_PADDING):
                continue
            words = len(text.strip(_PADDING + _QUOTES).split())
            if not (seed := seed_from(text)):
                self._report(number, "is not an http(s) URL", cell)
            elif words > 1 and (not self._delimiter or len(_SCHEME.findall(text)) > 1):
                self._report(number, "has a space; write %20 in a URL, and # before a remark", cell)
            else:
                yield seed

    def _report(self, number: int, problem: str, text: str) -> None:
        if number not in self._reported and len(self._reported) <= _WARNINGS:
            self._reported.add(number)
            if len(self._reported) > _WARNINGS:
                log.warning("%s: more lines are left out, from line %d on", self.name, number)
            else:
                shown = urls.without_credentials(text.strip(_PADDING))[:80]
                log.warning("%s, line %d: %r %s", self.name, number, shown, problem)

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            text = io.TextIOWrapper(self.open(), self._encoding, errors="replace")
        except LookupError:
            raise ConfigError(f"{self.name} is not a text file") from None
        with text:
            for number, line in enumerate(iter(lambda: text.readline(limits.SEED_LINE), ""), 1):
                if len(line) == limits.SEED_LINE:
                    raise ConfigError(f"{self.name}, line {number}: too long for a list of URLs")
                if not line.lstrip(_PADDING).startswith("#") or re.match(r"\W?#[,;\t]", line):
                    yield number, line.lstrip("\ufeff")

    def _rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        if not self._delimiter:
            yield from ((number, [line]) for number, line in lines)
            return
        number = 0

        def texts() -> Iterator[str]:
            nonlocal number
            for number, line in lines:  # noqa: B007
                yield line

        try:
            for cells in csv.reader(texts(), delimiter=self._delimiter, skipinitialspace=True):
                yield number, cells
        except csv.Error as error:
            raise ConfigError(f"{self.name}, line {number}: {error}") from None

    def _find_delimiter(self, lines: list[str]) -> str | None:
        """A URL may hold commas, so a list is a sheet only where something else shows it."""
        lines = [_COMMENT.sub("", line).strip(" \r\n") for line in lines]
        lines = [line for line in lines if line]
        is_named_as_sheet = self.name.lower().endswith((".csv", ".tsv"))

        def evidence(delimiter: str) -> float:
            split = [line for line in lines if delimiter in line.lstrip("\t")]
            with_seeds = [line for line in split if any(map(seed_from, line.split(delimiter)))]
            if 2 * len(with_seeds) <= sum(1 for line in lines if "." in line or "//" in line):
                return 0
            if is_named_as_sheet or delimiter == "\t":
                return len(split)
            if any(_looks_like_row(line, delimiter) for line in split):
                return len(split)
            return 0

        best = max("\t;,|", key=evidence)
        return best if evidence(best) else None

    def _find_column(self, sample: list[tuple[int, str]]) -> tuple[int, int]:
        """The column that holds the URLs, and the line where they begin."""
        rows = list(self._rows(sample))
        seed_cells = [
            (column, cell)
            for _, cells in rows
            for column, cell in enumerate(cells)
            if seed_from(cell)
        ]
        counts = Counter(column for column, cell in seed_cells if _SCHEME.search(cell))
        if not counts:  # bare host names count only where no cell has a scheme
            counts = Counter(column for column, _ in seed_cells)
        most = max(counts.values(), default=0)
        columns = [column for column, count in counts.items() if 2 * count >= most]
        header_line, url_headers = _find_header(rows)
        named = [column for column in url_headers if column in counts]
        if len(named) == 1:
            return named[0], header_line + 1
        if len(columns) > 1:
            which = " and ".join(str(column + 1) for column in sorted(columns)[:10])
            raise ConfigError(
                f"{self.name}: columns {which} hold URLs; give the one to crawl the header 'url'"
            )
        column = columns[0] if columns else 0
        starts = (n for n, cells in rows if column < len(cells) and seed_from(cells[column]))
        return column, next(starts, 0)


def _looks_like_row(line: str, delimiter: str) -> bool:
    """Rather than like one URL that contains the delimiter."""
    return (
        not seed_from(line)
        or " " in line
        or line.startswith('"')
        or line.endswith(delimiter)
        or f"/{delimiter}" in line
        or f"{delimiter}http" in line
    )


def _find_header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[int]]:
    """The header's line number, and the columns that it says hold URLs."""
    for number, cells in rows[:20]:
        columns = [column for column, cell in enumerate(cells) if _is_url_header(cell)]
        if columns and not any(map(seed_from, cells)):
            return number, columns
    return 0, []


def _is_url_header(cell: str) -> bool:
    return bool(_URL_HEADER.fullmatch(cell.strip(_PADDING).lower()))


class Seeds:
    """All that was given as seeds. Raises at once if a source is missing or holds none."""

    def __init__(self, sources: Iterable[str], requests: Iterable[Request] = ()) -> None:
        self._urls = [seed_of(request) for request in requests]
        self._files: list[SeedFile] = []
        for source in sources:
            found = _source(source)
            if isinstance(found, Seed):
                self._urls.append(found)
            elif next(iter(found), None):
                self._files.append(found)
            else:
                raise ConfigError(f"{found.name} holds no URL; write one on each line")

    def __iter__(self) -> Iterator[Seed]:
        return chain(*self._files, self._urls)

    def requests(self) -> list[GivenRequest]:
        """Those that have more than a URL. A file holds none."""
        return [GivenRequest(seed.url, seed.payload) for seed in self._urls if seed.payload]

    def __bool__(self) -> bool:
        return bool(self._urls or self._files)

    @cached_property
    def file_id(self) -> str | None:
        """Tells the first seed file from another of the same name, without storing its path."""
        if not self._files or not os.path.isfile(self._files[0].name):
            return None
        return hashlib.sha256(os.fsencode(os.path.realpath(self._files[0].name))).hexdigest()

    def name(self, profile: str | None) -> str:
        if self._files and self._files[0].name != "-":
            text = Path(self._files[0].name).stem
        else:
            text = next(iter(self), Seed("//crawl")).url.partition("//")[2].partition("?")[0]
        parts = (re.sub(r"[^\w.]+", "-", part)[:48].strip("-.") for part in (text, profile or ""))
        return "-".join(filter(None, parts)) or "crawl"

    def survey(self) -> tuple[str, list[Seed]]:
        """A digest that tells whether the seeds have changed, and the seeds with credentials.

        The digest is stored, so it never covers a password. Files that can hold none are not
        parsed, which keeps resuming quick.
        """
        digest = hashlib.sha256()
        with_credentials: list[Seed] = []
        for seed_file in self._files:
            if not (file_digest := _digest_if_no_password(seed_file)):
                file_digest, seeds = seed_file.survey()
                with_credentials += seeds
            digest.update(file_digest)
        for seed in self._urls:
            digest.update(f"{seed.url}\n".encode())
            if seed.payload:
                digest.update(msgspec.json.encode(_without_secrets(seed.payload)))
            if seed.authorization:
                with_credentials.append(seed)
        return digest.hexdigest(), with_credentials


def _without_secrets(payload: Payload) -> Payload:
    public, secret = secret_headers.split(payload)
    return msgspec.structs.replace(public, secret=" ".join(sorted(secret)))


def _digest_if_no_password(seed_file: SeedFile) -> bytes | None:
    digest = hashlib.sha256()
    with seed_file.open() as file:
        while chunk := file.read(limits.MIB):
            if b"@" in chunk:
                return None
            digest.update(chunk)
    return digest.digest()


def _source(text: str) -> Seed | SeedFile:
    if text == "-":
        if sys.stdin is None:
            raise ConfigError("cannot read seeds from standard input: it is closed")
        return SeedFile("-", sys.stdin.buffer.read())
    path = os.path.expanduser(text)
    if os.path.isfile(path):
        return SeedFile(path)
    seed = seed_from(text)
    if seed and ("://" in text or _is_no_file_name(seed.url)):
        return seed
    if "://" in text or "@" in text:
        raise ConfigError(f"{urls.without_credentials(text)[:200]!r} is not an http(s) URL")
    try:
        return SeedFile(path, Path(path).read_bytes())  # a pipe can be read only once
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        advice = "; for the commands, see --help" if text.isalpha() else ""
        shown = urls.without_passwords(text)
        raise ConfigError(f"cannot read the seed file {shown!r}: {cause}{advice}") from None


def _is_no_file_name(url: str) -> bool:
    name, port = urls.address_of(urls.origin_of(url))
    if port or name == "localhost" or urls.is_ip_address(name):
        return True
    return urls.has_public_suffix(name) and not name.endswith((".md", ".py", ".sh", ".zip"))
