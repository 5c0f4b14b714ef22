"""URL patterns, and when one has been barren for so long that it counts as a trap."""

import hashlib
import re

from msgspec import Struct

from crawler import urls

# It starts with a digit, which the engine finds far sooner than a look-behind.
_DATE_IN_PATH = re.compile(r"[0-9](?<![a-zA-Z\d].)\d{3}[-/_](0?[1-9]|1[0-2])(?!\d)")
_DATE = re.compile(
    r"(?<!\d)(\d{4})(?:[-/_.]|%2F)(0?[1-9]|1[0-2])(?:(?:[-/_.]|%2F)(\d\d?))?(?!\d)"
    r"|(?<!\d)((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?(?!\d)"
    r"|[?&]\w*(?:year|yr|month|day)=(\d{1,4})(?![\d-])|[?&]y=(\d{4})(?!\d)",
    re.IGNORECASE,
)
_PAGE_NUMBER = re.compile(
    r"/(?:page|pagina|seite|strona|stranica|sayfa|sida|side|sivu|trang)[-/]?\d+(?:/|\.html?)?(?!\S)"
)
_NUMBERS = re.compile(r"\d+(?:[-/_]\d+)*")
_SLUG = re.compile(r"/[^/?]*/?")
_INDEX = re.compile(r"(?:\[|%5B)\d+(?:\]|%5D)", re.IGNORECASE)
_MOST_FOLDERS = 2
_MOST_NAMES = 30
_MOST_NAMES_SHOWN = 2
_LONGEST_PART = 200

_LEAST_BARREN_PAGES = 200  # on a host; fewer are cheaper to fetch than to doubt
_STREAK = 20  # and as many again for each page of the pattern that did bring something
_LONGEST_STREAK = 500
_ROUTE_STREAK = 8


class Tally(Struct):
    """Of the pages of one pattern."""

    fruitful: int = 0
    barren: int = 0  # counting those to which only barren pages led
    streak: int = 0  # such ones in a row

    def note_content(self) -> None:
        self.fruitful, self.streak = self.fruitful + 1, 0

    def note_listing(self) -> None:
        """Filters often list something new, so only a late find earns a pattern more tries."""
        if self.streak >= _STREAK:
            self.fruitful += 1
        self.streak = 0

    def is_trap(self, barren_on_host: int) -> bool:
        enough = min(_STREAK * (1 + self.fruitful), _LONGEST_STREAK)
        return barren_on_host >= _LEAST_BARREN_PAGES and self.streak >= enough


def lies_in_trap(url: str, tallies: list[Tally], barren_on_host: int) -> bool:
    """By the tallies of its patterns."""
    if urls.is_route(url):  # it may only open a fold, and each try costs a rendering
        return tallies[0].streak >= min(_ROUTE_STREAK * (1 + tallies[0].fruitful), _LONGEST_STREAK)
    if is_numbered_page(url):  # a row of pages does not multiply, so it can be tried for longest
        return tallies[0].streak >= _LONGEST_STREAK
    # A parameter that has hardly been tried may be what makes it real.
    are_tried = all(tally.barren >= _STREAK for tally in tallies)
    return are_tried and any(tally.is_trap(barren_on_host) for tally in tallies)


def may_be_trap(url: str) -> bool:
    """Only routes, and URLs with a query, a date or a page number, are judged by their content."""
    if "?" in url or "#" in url:
        return True
    path = urls.target_of(url)
    return bool(_DATE_IN_PATH.search(path) or _PAGE_NUMBER.search(path))


def is_numbered_page(url: str) -> bool:
    """As `/blog/page/7/`."""
    return "?" not in url and "#" not in url and bool(_PAGE_NUMBER.search(urls.target_of(url)))


def any_may_be_trap(origin: str, links: list[str]) -> bool:
    """Of the links within that origin. One search of them all is much quicker than many."""
    site = origin + "/"
    paths = (link.removeprefix(origin) for link in links if link.startswith(site))
    return may_be_trap(site + " ".join(paths))


def patterns_of(url: str) -> list[str]:
    """Its path's shape with each parameter alone, since filters combine in every way."""
    shape, names = _parts(url)
    return [f"{shape}?{name}=*" for name in names[:_MOST_NAMES]] or [shape]


def name_of(url: str) -> str:
    """For people: `https://example.org/wiki/*?action=*&oldid=*`."""
    shape, names = _parts(url)
    params = [f"{name}=*" for name in names]
    if len(params) > _MOST_NAMES_SHOWN:
        params = [params[0], "*"]
    return f"{shape}?{'&'.join(params)}" if params else shape


def kind_of(url: str) -> str:
    """As `name_of`, but the pages at the top of a site are of one kind, whatever their names."""
    is_at_the_top = _SLUG.fullmatch(urls.target_of(url))
    return urls.origin_of(url) if is_at_the_top else name_of(url)


def date_numbers(url: str) -> set[int]:
    """The year, month and day that a URL names. A page that only repeats them says nothing new."""
    dates = _DATE.findall(urls.target_of(url))
    return {int(number) for date in dates for number in date if number}


def has_date(url: str) -> bool:
    return _DATE.search(urls.target_of(url)) is not None


def without_dates(text: str) -> str:
    return _DATE.sub("", text)


def hash_of(where: str, piece: str) -> int:
    """Of something seen on a host, or under a pattern. It fits a signed 64-bit column."""
    digest = hashlib.blake2b(f"{where} {piece}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _parts(url: str) -> tuple[str, list[str]]:
    """The first folders, with <n> for numbers and * for the rest, and the parameters' names."""
    if urls.is_route(url):
        return f"{urls.origin_of(url)}{urls.path_of(url)[:_LONGEST_PART]}#*", []
    path, _, query = urls.target_of(url).partition("?")
    segments = _NUMBERS.sub("<n>", path.rstrip("/")).split("/")[1:]
    if len(segments) > 1 and segments[-1] != "<n>":
        segments = [*segments[:-1][:_MOST_FOLDERS], "*"]
    elif len(segments) > _MOST_FOLDERS + 1:
        segments = [*segments[:_MOST_FOLDERS], "*", "<n>"]
    names = {param.partition("=")[0] for param in query.split("&") if param}
    shape = f"{urls.origin_of(url)}/{'/'.join(segments)[:_LONGEST_PART]}"
    return shape, sorted({_INDEX.sub("[]", name)[:_LONGEST_PART] for name in names})
