"""Pages that answer 200 where their site has no such page.

There are two signs. The page's title or heading says "not found". Or, in any language, it is what
the site sends for a file that cannot be a web page: its robots.txt, a sitemap, or an asset.

A page is taken at its word if its site's seed answers alike, as with an app's shell, or if the link
to it promises such a page, as a link to an article about 404s does. Where a sign is weak, the link
is only untested, which does not fail a check.
"""

from __future__ import annotations

import html
import re
from collections import defaultdict
from statistics import median_low
from typing import NamedTuple
from urllib.parse import unquote

from crawler import urls
from crawler.health import signs
from crawler.models import Kind, Reply, StoredPage, digest_of
from crawler.parse import charsets
from crawler.policy.transitions import Row
from crawler.reports.links import not_found
from crawler.reports.links.finding import Verdict
from crawler.reports.links.link_texts import LinkTexts
from crawler.reports.source import Source

_SAME_SIZE = 256  # bytes by which an address or a token may make two notices differ
_LONGEST_NOTICE = 1500  # bytes beyond those of its site's usual page
_MANY_NAMES = 3
_MOST_SAMPLES = 20
_MOST_ECHOES = 4  # how often a notice may name the address that was asked for
_MOST_READ = 256 * 1024
_LONGEST_HEADING = 200

_FILE = re.compile(r"\.(avif|css|gif|ico|jpe?g|m?js|mp[34]|png|svg|web[mp]|woff2?|xml)$", re.I)
_UNSEEN = re.compile(r"<(script|noscript|style|template|svg)\b.*?(?:</\1|\Z)", re.I | re.S)
_TITLE = re.compile(r"<title[^<>]*>([^<]*)", re.IGNORECASE)
_HEADING = re.compile(r"<h[12]\b[^<>]*>(.*?)(?:</h[12]|\Z)", re.I | re.S)
_TAG = re.compile(r"<[^>]*>?")


class _Answer(NamedTuple):
    """What a URL has answered, as far as a crawl without the archive knows."""

    url: str
    title: str
    size: int
    text: int | None = None  # a hash, if the crawl has made one
    digest: str | None = None

    @classmethod
    def of(cls, page: StoredPage) -> _Answer:
        record, sign = page.record, page.link_info.sign
        text = sign.text if sign else None
        return cls(record.url, record.title or "", record.size or 0, text, record.digest)

    @property
    def keys(self) -> list[object]:
        """Two answers that share one say the same."""
        return [(self.title, key) for key in (self.text, self.digest) if key is not None]

    def is_like(self, other: _Answer) -> bool:
        if self.text is None or other.text is None:
            return self.title == other.title and abs(self.size - other.size) <= _SAME_SIZE
        return self.is_same_as(other)

    def may_echo_as(self, other: _Answer) -> bool:
        """It may be the same page but for its address, whose numbers a hash of its text keeps."""
        own, theirs = urls.target_of(self.url), urls.target_of(other.url)
        if self.title != other.title or not re.search(r"\d", own):
            return False
        step = len(own) - len(theirs)
        return any(self.size - other.size == n * step for n in range(1, _MOST_ECHOES + 1))

    def is_same_as(self, other: _Answer) -> bool:
        return any(key in other.keys for key in self.keys)


class _Site:
    """The pages of one origin."""

    def __init__(self) -> None:
        self.seed: _Answer | None = None  # of several, the one with the shortest URL
        self.front_page: _Answer | None = None
        self.home_headings: list[str] = []
        self.samples: list[_Answer] = []  # for files that it lacks
        self.repeated: list[_Answer] = []  # for several unrelated URLs
        self.sizes: list[int] = []
        self.usual_size = 0
        self.names: dict[object, tuple[str, ...]] = {}  # a few for each title, and each key

    @property
    def homes(self) -> list[_Answer]:
        """A site that answers any path with one of these cannot be said to lack a page."""
        return [answer for answer in (self.seed, self.front_page) if answer]

    @property
    def title(self) -> str:
        return self.homes[0].title if self.homes else ""

    def add(self, answer: _Answer, name: str) -> None:
        self.sizes.append(answer.size)
        names_before = self.names_of(*answer.keys)
        for key in (answer.title, *answer.keys):
            names = self.names.get(key, ())
            if name not in names and len(names) < _MANY_NAMES:
                self.names[key] = (*names, name)
        is_newly_repeated = names_before < _MANY_NAMES <= self.names_of(*answer.keys)
        if is_newly_repeated and len(self.repeated) < _MOST_SAMPLES:
            self.repeated.append(answer)

    def add_sample(self, answer: _Answer) -> None:
        if len(self.samples) < _MOST_SAMPLES and not any(map(answer.is_same_as, self.samples)):
            self.samples.append(answer)

    def names_of(self, *keys: object) -> int:
        return max((len(self.names.get(key, ())) for key in keys), default=0)

    def is_like_home(self, answer: _Answer) -> bool:
        return any(map(answer.is_like, self.homes))

    def notice_echoed_by(self, answer: _Answer) -> _Answer | None:
        notices = (each for each in (*self.samples, *self.repeated) if not self.is_like_home(each))
        return next(filter(answer.may_echo_as, notices), None)

    def sample_like(self, answer: _Answer) -> _Answer | None:
        """A like size proves something only together with a title of its own."""
        if any(map(answer.is_same_as, self.homes)):
            return None
        has_own_title = answer.title not in ("", *(home.title for home in self.homes))
        is_like = answer.is_like if has_own_title else answer.is_same_as
        return next(filter(is_like, self.samples), None)


class Soft404s:
    def __init__(self, source: Source, link_texts: LinkTexts) -> None:
        self._source, self._link_texts = source, link_texts
        self._sites: dict[str, _Site] = defaultdict(_Site)
        self._survey()

    def verdict_on(self, page: StoredPage, link: Row | None = None) -> tuple[Verdict, str] | None:
        """`link` leads to the page, perhaps by redirects. Without it, any link might."""
        site = self._sites.get(urls.origin_of(page.record.url))
        if not (site and _may_be_notice(page)):
            return None
        answer = _Answer.of(page)
        is_served = not _is_made_by_scripts(page)
        sample = site.sample_like(answer) if is_served else None
        names = site.names_of(*answer.keys) if is_served else 0
        notice = self._notice_on(page, site)
        if notice and link and not_found.is_mentioned(self._label_of(link)):
            return None
        if notice:
            is_repeated = names > 1 or site.names_of(notice) > 1
            is_short = answer.size <= site.usual_size + _LONGEST_NOTICE
            verdict: Verdict = "soft-404" if sample or is_repeated or is_short else "untested"
            return verdict, f"HTTP {page.record.status}, but it says “{notice}”"
        if sample and sample.url == answer.url:
            return "soft-404", f"HTTP {page.record.status}, but a web page in place of the file"
        if sample and not (link and self._is_promised(answer, site, link)):
            missing = urls.path_of(sample.url)
            return "soft-404", f"HTTP {page.record.status}, but the same page as for {missing}"
        is_blank = page.link_info.sign is None or page.link_info.sign.is_blank
        if sample or is_blank or not is_served or site.is_like_home(answer):
            return None
        if names >= _MANY_NAMES:
            return "untested", "several unrelated URLs give this same page, which may be a notice"
        if not (echoed := site.notice_echoed_by(answer)):
            return None
        missing = urls.path_of(echoed.url)
        robots = self._robots_page(urls.origin_of(answer.url), urls.target_of(answer.url))
        if robots and robots.is_same_as(answer):
            return "soft-404", f"HTTP {page.record.status}, but the same page as for /robots.txt"
        return "untested", f"but for its address, it may be the same notice as for {missing}"

    def _survey(self) -> None:
        for page in filter(_may_be_notice, self._source.pages()):
            record = page.record
            site, answer = self._sites[urls.origin_of(record.url)], _Answer.of(page)
            site.add(answer, _name_in(record.url))
            is_shortest = not site.seed or len(record.url) < len(site.seed.url)
            if record.depth == 0 and is_shortest and self._source.is_seed(record.url):
                site.seed = answer
            elif urls.target_of(record.url) == "/":
                site.front_page = answer
            elif self._stands_for_a_file(page):
                site.add_sample(answer)
        for origin, site in self._sites.items():
            site.usual_size = median_low(site.sizes)
            site.samples = [each for each in site.samples if not site.is_like_home(each)]
            if robots := self._robots_page(origin):
                # It may be the home page with another token. Then only its very bytes count.
                site.samples.append(
                    robots._replace(text=None) if site.is_like_home(robots) else robots
                )
            if site.homes:
                site.home_headings = [site.title, *self._headings_at(site.homes[0].url)]

    def _stands_for_a_file(self, page: StoredPage) -> bool:
        """A link may well lead to a page about logo.png. An image or a sitemap may not."""
        if not (page.record.title and _FILE.search(urls.path_of(page.record.url))):
            return False
        row = self._source.row(page.record.url)
        return row is not None and row.kind in (Kind.ASSET, Kind.SITEMAP)

    def _robots_page(self, origin: str, target: str = "/robots.txt") -> _Answer | None:
        """What stands in place of a robots.txt, as it would be for this path and query."""
        file = self._source.robots_file(origin)
        if not file or not file.text.strip() or "user-agent:" in file.text.lower():
            return None
        url, body = origin + target, file.text.replace("/robots.txt", target).encode()
        sign = signs.sign_of(Reply(url, 0, status=200, media_type="text/html", body=body), None)
        title = _TITLE.search(file.text)
        words = _text_of(title[1]) if title else ""
        return _Answer(url, words, len(body), sign.text, digest_of(body))

    def _notice_on(self, page: StoredPage, site: _Site) -> str | None:
        """Its title or its first heading of its own, if that says that there is no such page."""
        record = page.record
        title = (record.title or "")[:_LONGEST_HEADING]
        if title not in site.home_headings and not_found.is_mentioned(title):
            is_repeated = site.names_of(title) >= _MANY_NAMES
            if is_repeated or not_found.is_all_it_says(title, site.title):
                return title
        is_short = (record.size or 0) <= site.usual_size + _LONGEST_NOTICE
        if is_short or site.names_of(title) > 1:
            own = (each for each in self._headings_at(record.url) if each not in site.home_headings)
            if not_found.is_all_it_says(heading := next(own, ""), site.title):
                return heading
        return None

    def _headings_at(self, url: str) -> list[str]:
        """Its first two, or else all its text. There are none without the archive."""
        page = self._source.page_at(url)
        if not page or not (stored := self._source.document(page)):
            return []
        markup = _UNSEEN.sub(" ", charsets.decode(stored[0], stored[1][:_MOST_READ], url))
        headings = _HEADING.findall(markup)[:2] or [_TITLE.sub(" ", markup)]
        return [_text_of(each)[:_LONGEST_HEADING] for each in headings]

    def _label_of(self, link: Row) -> str:
        """What a reader is told of a page before going there."""
        holder = self._source.referrer_of(link)
        text = self._link_texts.on(holder.url).get(link.url, "") if holder else ""
        return f"{unquote(urls.target_of(link.url))} {text}"

    def _is_promised(self, answer: _Answer, site: _Site, link: Row) -> bool:
        """A site may send unknown paths to a real page, such as its login."""
        label = not_found.words_of(self._label_of(link))
        own_words = set(not_found.words_of(answer.title).split())
        own_words -= set(not_found.words_of(site.title).split())
        return bool(own_words) and all(word in label for word in own_words)


def _may_be_notice(page: StoredPage) -> bool:
    record = page.record
    if not (record.ok and record.has_body) or record.method or page.link_info.moves_to:
        return False
    is_one_line = record.content_type == "text/plain" and (record.size or 0) <= _LONGEST_HEADING
    return record.is_html or (is_one_line and urls.path_of(record.url) != "/robots.txt")


def _is_made_by_scripts(page: StoredPage) -> bool:
    """Then its bytes do not tell what it says."""
    return page.rendering is not None and not page.rendering.adds_nothing


def _name_in(url: str) -> str:
    """The same for a page's usual aliases: /a/, /a/index.html, /a?sort=1 and /v2/a."""
    names = (part.partition(".")[0].lower() for part in urls.path_of(url).split("/"))
    return next((name for name in reversed(list(names)) if name not in ("", "index")), "")


def _text_of(markup: str) -> str:
    return " ".join(html.unescape(_TAG.sub(" ", markup)).split())
