"""Lists that only repeat excerpts of other pages, as a blog's do. In doubt, a page is not one."""

import re
import unicodedata
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from crawler import urls
from crawler.reports.export.texts import CUT, IMAGE, LINK, Line, Text, tokens

Names = Callable[[str], set[str]]  # of the page at a URL

_YEAR = re.compile(r"(?:19|20)\d\d")

_LEAST_EXCERPT = 8  # tokens. A page with no excerpt is an index, and has a use of its own.
_FIRST_ENTRY_WITHIN = 6  # lines, after such as a heading, a picture and a date
_MOST_WORDS_IN_DATE = 3


class Entry(NamedTuple):
    at: int  # the number of the line that names the page
    url: str


def quoted_pages(
    page: Text, text_at: Callable[[str], Text | None], names_at: Names
) -> dict[str, str | None]:
    """If it says only what its entries' pages say: their URLs, each with its date in the list.

    A list often has a date where the page's own content has none.
    """
    if not any(line.only_link for line in islice(page.lines(), _FIRST_ENTRY_WITHIN)):
        return {}
    lines = list(page.lines())
    heading = lines.pop(0).text if page.heading and lines[0].is_heading else ""
    entries = _entries(lines, page, names_at)
    if not entries:
        return {}
    while len(lines) > entries[-1].at + 1 and _is_pager(lines[-1], page, names_at):
        lines = lines[:-1]
    usual_label = _usual_label(lines, entries)
    dates: dict[str, str | None] = {}
    excerpts = start = 0
    is_surely_list = False
    for entry, end in zip(entries, [*(each.at for each in entries[1:]), len(lines)], strict=True):
        quoted = text_at(entry.url)
        is_subheading = bool(heading) and lines[entry.at].is_heading
        if not quoted or _may_quote(quoted, page, is_subheading=is_subheading):
            return {}
        own = [_without_label(line, entry.url, usual_label) for line in lines[start:end]]
        count, dates[quoted.url] = _lines_of_entry(own, quoted, entry.url)
        if start + count <= entry.at:
            return {}
        if any(map(_is_excerpt, own[entry.at - start + 1 : count])):
            excerpts += 1
            # With one entry, it may as well be a post that names the list that it is in.
            is_surely_list = excerpts > 1 or (is_subheading and not quoted.says(heading))
        start += count  # the rest may stand above the next entry's name
    return dates if is_surely_list and start == len(lines) else {}


def _lines_of_entry(lines: list[Line], quoted: Text, url: str) -> tuple[int, str | None]:
    """How many of them, from the first on, the page says too; and the date among those."""
    date = None
    for count, line in enumerate(lines):
        if _is_in(line, quoted, url):
            continue
        if date or not _is_date(line, url):
            return count, date
        date = line.text.replace("\\", "")
    return len(lines), date


def _entries(lines: list[Line], page: Text, names_at: Names) -> list[Entry]:
    """Where some are headings, the others are only their categories or authors."""
    entries: dict[str, Entry] = {}
    only_headings = any(line.is_heading and line.only_link for line in lines)
    for at, line in enumerate(lines):
        if not entries and at >= _FIRST_ENTRY_WITHIN:
            break
        url = line.only_link if line.is_heading or not only_headings else None
        if url and url != page.url and tokens(line.text) in names_at(url):
            entries.setdefault(url, Entry(at, url))
    return list(entries.values())


def _may_quote(other: Text, page: Text, *, is_subheading: bool) -> bool:
    """A post links to its category by name too. Only a list does so in a heading."""
    back = other.entries_for(page)
    return bool(back) and (not is_subheading or any(line.is_heading for line in back))


def _is_pager(line: Line, page: Text, names_at: Names) -> bool:
    """It has only links, to pages of the same name."""
    rest = tokens(LINK.sub("", line.markdown))
    if not line.targets or any(map(str.isalpha, rest)):
        return False
    return all(page.heading in names_at(target) for target in line.targets)


def _usual_label(lines: list[Line], entries: list[Entry]) -> str | None:
    """The words of a link that each entry has to its page, as "Read more"."""
    labels: dict[str, set[str]] = {entry.url: set() for entry in entries}
    for line in lines:
        for label, target in LINK.findall(IMAGE.sub("", line.markdown)):
            if (url := urls.without_route(target)) in labels and not re.search(r"\d", label):
                labels[url].add(label)
    shared = set.intersection(*labels.values()) - {""}
    return shared.pop() if len(entries) > 1 and len(shared) == 1 else None


def _without_label(line: Line, url: str, usual_label: str | None) -> Line:
    """Less a last link that only says to read on."""
    markdown = line.markdown
    last = next(reversed(list(LINK.finditer(markdown))), None)
    if not last or last.end() < len(markdown) or urls.without_route(last[2]) != url:
        return line
    before = markdown[: last.start()]
    ends_excerpt = CUT.fullmatch(last[1]) or CUT.search(before)
    if last[1] == usual_label or (ends_excerpt and not re.search(r"\d", last[1])):
        return Line(before, line.is_heading)
    return line


def _is_in(line: Line, quoted: Text, url: str) -> bool:
    """A picture that links to the page is only its thumbnail."""
    if line.only_link != url:
        others = (target for target in line.targets if urls.without_route(target) != url)
        if not all(f"({target})" in quoted.markdown for target in others):
            return False
    return quoted.says(line.text)


def _is_excerpt(line: Line) -> bool:
    leads_to_a_section = "#" in (line.only_link or "")
    return not leads_to_a_section and len(tokens(line.text).split()) >= _LEAST_EXCERPT


def _is_date(line: Line, url: str) -> bool:
    text = line.text
    numbers, words = re.findall(r"\d+", text), re.findall(r"[^\W\d]+", text)
    has_currency = any(unicodedata.category(character) == "Sc" for character in text)
    if has_currency or len(words) > _MOST_WORDS_IN_DATE or set(line.targets) - {url}:
        return False
    return len(numbers) > 1 and any(map(_YEAR.fullmatch, numbers))
