"""The values that pass between the stages."""

from __future__ import annotations

import dataclasses
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import replace

Change = Literal["new", "changed", "same", "gone"]
Outcome = Literal["finished", "limit", "unfinished", "interrupted", "running"]

NEWS = ("new", "changed", "gone")
HTML_TYPES = ("text/html", "application/xhtml+xml")
PDF_TYPE = "application/pdf"
MARKDOWN_TYPES = ("text/markdown", "text/x-markdown")
PDF_ERRORS = ("pdf-scanned", "pdf-locked", "bad-pdf")
PARTIAL = "a part may be missing"  # begins the detail of a page that is good all the same
CONTENT_RULES = 3  # raise it when the same page gives other text or Markdown
REDIRECT_STATUSES = (301, 302, 303, 307, 308)
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class Kind(IntEnum):
    """Why a URL is wanted. Where there are several reasons, the lowest counts."""

    SEED = 0
    SITEMAP = 1
    PAGE = 2
    ASSET = 3
    OUTSIDE = 4  # beyond the scope: tested, not read
    REQUEST = 5  # a handler has asked for it; this is only a role, and its kind is PAGE


class Read(IntEnum):
    """Which bodies a request reads."""

    NOTHING = 0
    LISTED_TYPES = 1
    ANY_TYPE = 2


class Shell(IntEnum):
    """Whether a page is empty without its scripts."""

    NO = 0
    MAYBE = 1  # it has a script and little text
    EMPTY = 2  # it has an empty mount node too


class State(IntEnum):
    """Where a URL stands. The first three are its host's queue, in the order they are served."""

    REVISIT = 0  # has a line, and is to be fetched again
    RETRY = 1  # failed in an earlier run
    WAITING = 2
    FAILED = 3  # has an error line; the next run tries again
    DEFERRED = 4  # its robots.txt could not be had; the next run tries again
    DONE = 5
    SKIPPED = 6
    PENDING = 7  # its new reply may be a loss, and is judged when its host is done
    HELD = 8  # that reply is one of many losses, so its old line stands

    @property
    def is_queued(self) -> bool:
        return self <= State.WAITING


class Due(IntEnum):
    """Why a refresh with `max_age` asks for a page."""

    ALWAYS = 0  # as a seed, a sitemap, a feed, or a page that could not be checked
    DATE = 1  # its date in a sitemap or feed has moved
    SAME_DAY = 2  # that date has no time, and may hide an edit since its last check
    DOUBTED = 3  # it has moved with many that were wrong
    BACKLOG = 4  # that was in an earlier refresh, or its sitemap has dropped it
    LISTING = 5
    CHANGED = 6  # lately
    AGE = 7
    LINKED = 8  # it was missing, and has a new link
    LOSS = 9  # it is one, and those near it are not due yet
    NEAR_LOSS = 10


BY_SITEMAP = (Due.DATE, Due.SAME_DAY, Due.DOUBTED, Due.BACKLOG)  # these may have to wait


class Fields(Struct):
    """What every line of output has."""

    url: str
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    redirect: str | None = None
    depth: int = 0
    referrer: str | None = None
    fetched_at: str = ""
    elapsed: float = 0.0
    content_type: str | None = None
    size: int | None = None
    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    noindex: bool = False
    digest: str | None = None  # None if the body was not read
    links: list[str] = field(default_factory=list)
    rendered: bool | None = None  # False if it needs a browser and got none
    checked_at: str = ""  # later than `fetched_at` after a 304
    changed_at: str = ""  # when it was first fetched as it is now
    refuses: list[str] = field(default_factory=list)  # the uses that its site has opted out of

    @property
    def ok(self) -> bool:
        """It answered 2xx, and nothing went wrong."""
        return self.error is None and self.status is not None and 200 <= self.status < 300

    @property
    def is_html(self) -> bool:
        return self.content_type in HTML_TYPES


class Record(Fields):
    """One line of pages.jsonl."""

    text: str | UnsetType | None = UNSET
    markdown: str | UnsetType | None = UNSET
    data: dict[str, Any] | UnsetType | None = UNSET
    structured: dict[str, Any] | UnsetType | None = UNSET
    change: Change | UnsetType | None = UNSET
    method: str | UnsetType = UNSET  # these two unless it is a GET
    request: str | UnsetType = UNSET  # its key, which tells it from others to the same URL
    meta: dict[str, Any] | UnsetType = UNSET

    @property
    def has_body(self) -> bool:
        """It answered 2xx and was read, whatever went wrong after that."""
        return self.digest is not None and 200 <= (self.status or 0) < 300

    @property
    def key(self) -> str:
        return self.request or request_key(self.url)

    @property
    def unique_url(self) -> str:
        """To tell lines apart by. It is no address to ask for."""
        return f"{self.url}?{self.request}" if self.request else self.url


class ExtractOptions(Struct, frozen=True):
    """The settings that decide what is made of a body."""

    fields: tuple[str, ...] = ()
    extract: dict[str, Any] = field(default_factory=dict)
    drop_params: tuple[str, ...] = ()
    assets: bool = False
    main: str | None = None
    strip: tuple[str, ...] = ()
    rules: int = 1
    checks_links: bool = False
    keeps_urls: bool = True  # in Markdown
    keeps_digest: bool = False  # of its content, where its body will not be at hand to compare by
    ignore: tuple[str, ...] = ()  # patterns of text that is no change

    @property
    def wants_content(self) -> bool:
        return "text" in self.fields or "markdown" in self.fields

    def with_changes(self, wanted: ExtractOptions) -> ExtractOptions:
        """What `wanted` leaves empty stays as it is."""
        names = "fields", "extract", "main", "strip", "rules"
        return replace(
            self, **{name: getattr(wanted, name) or getattr(self, name) for name in names}
        )

    def blank(self, record: Record) -> Record:
        """Give a record the optional fields that are asked for, empty, so all lines have them."""
        record.text = None if "text" in self.fields else UNSET
        record.markdown = None if "markdown" in self.fields else UNSET
        record.structured = None if "structured" in self.fields else UNSET
        record.data = None if self.extract else UNSET
        return record


class Payload(Struct, frozen=True, omit_defaults=True):
    """What a request has besides its URL."""

    method: str = "GET"
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    meta: dict[str, Any] = field(default_factory=dict)
    source: str = ""  # the request whose page gave it
    generation: int = 0  # how many refreshes and replays there had been by then
    ignored: tuple[str, ...] = ()  # marks of the other metas that it was asked for with
    secret: str = ""  # if it has secret headers, the key under which they are kept in memory
    to: str = ""  # the name of its handler, in place of the one that its URL has

    @property
    def for_handler(self) -> tuple[dict[str, Any], str] | None:
        """What decides how its page is handled. None if that is as for a plain link."""
        return (self.meta, self.to) if self.meta or self.to else None


class GivenRequest(Struct, array_like=True):
    """A seed, or a request that a handler has yielded."""

    url: str
    payload: Payload | None = None

    @property
    def key(self) -> str:
        if self.payload is None:
            return request_key(self.url)
        return request_key(self.url, self.payload.method, self.payload.body)


class ReplyKind(IntEnum):
    """What a reply is, for its site's health. Stored, so the numbers stay."""

    PAGE = 0
    REDIRECT = 1
    REFUSAL = 2
    NO_SESSION = 3
    FAILURE = 4
    THROTTLED = 5  # a 429 that does not say when to come back
    OTHER = 6  # it speaks of its URL alone, as a 404 does


class Sign(Struct, frozen=True, array_like=True, gc=False):
    """What replies have in common if they come from one block. `health/signs.py` compares them."""

    kind: ReplyKind
    title: int = 0  # a hash of its title, or of where it redirects to
    size: int = 0
    text: int | None = None  # a hash of what it says, if that was read
    is_blank: bool = False  # it says nothing, so in a first crawl it is taken for no notice


class Location(Struct, array_like=True, frozen=True):
    """Where a reply is in the archive."""

    file: str
    offset: int


class Exchange(Struct, array_like=True):
    """What came of a request that a handler waited for, so that a replay can give it the same."""

    key: str
    location: Location | None  # None if it got no reply
    error: str | None = None
    detail: str | None = None


class Button(Struct, frozen=True, array_like=True):
    """One that looks as if it leads to more, or that dismisses a notice that hides the content."""

    selector: str
    label: str
    is_notice: bool


class LinkInfo(Struct, omit_defaults=True):
    """What decides where a page leads, besides its links."""

    nofollow: bool = False
    is_index: bool = False  # its links are sitemaps
    only_tested: bool = False  # it is outside the scope, and its body was not wanted
    assets: list[str] = field(default_factory=list)
    is_barren: bool = False  # it brought nothing new, so its links go last
    listed_first: list[str] = field(default_factory=list)  # but for these, which are new
    given: list[str] = field(default_factory=list)  # its links from the user's parsers
    unsafe: list[str] = field(default_factory=list)  # links whose label says that they do harm
    own_feeds: list[str] = field(default_factory=list)  # as of its comments, beside the site's
    moves_to: str | None = None  # by a refresh that is as good as a redirect
    requests: list[GivenRequest] = field(default_factory=list)  # from its handler
    only_requests: bool = False  # its own links are not followed
    button: Button | None = None  # that was not pressed
    clicks: list[str] = field(default_factory=list)  # the selectors of `click` that it has
    to: str = ""  # as its request had it
    is_taken: bool = False  # it is no good page, and a handler has asked for such pages
    has_waited: bool = False  # its handler has, for requests of its own
    exchanges: list[Exchange] = field(default_factory=list)  # those requests, in order
    is_withdrawn: bool = False  # no handler asks for it any more, so it has no items
    is_sitemap: bool = False
    only_named: list[str] = field(default_factory=list)  # as its canonical or a translation
    was_indexable: bool = False  # before it said noindex
    content_digest: str | None = None  # to compare by, where the body will not be at hand
    is_kept: bool = False  # it could not be checked again, and its detail says why
    sign: Sign | None = None  # of its reply
    is_alike: bool = False  # to many others of its site
    is_refused: bool = False  # now, so its earlier record stands
    is_gone: bool = False  # it was a page once
    refused_in: int = 0  # the run since which it has been
    anchors_changed_in: int = 0  # the last run that found it the same but for its anchors


class Anchors(Struct):
    """For the link check: where a page can be pointed at, and where it points."""

    names: list[str]
    fragments: dict[str, list[str]]  # by link
    malformed: list[str] = field(default_factory=list)  # links that are no URL
    texts: dict[str, str] = field(default_factory=dict)  # by link, with `checks_links`


class Fingerprint(Struct, array_like=True):
    """Hashes that tell whether a page brings anything new."""

    content: list[int]  # of what it says and shows
    links: dict[str, list[int]]  # of what each of its links names


class Rendering(Struct, omit_defaults=True):
    """What is kept of a page that was rendered, or needs to be."""

    shell: Shell = Shell.NO  # of the rendered page, if there is one
    sign: str | None = None  # for which it was picked, if it has content and seems to await more
    is_spared: bool = False  # it was not rendered, since that added nothing to others of its kind
    problem: str | None = None  # why it got no browser, and what to do
    is_turned_off: bool = False  # it got none by the user's choice
    text_length: int = 0
    adds_nothing: bool = False  # it was picked by a guess, and its scripts gave it no more text
    is_partial: bool = False  # it has content, though something went wrong
    needs_retry: bool = False  # and the next run may get more of it
    turned_away: list[str] = field(default_factory=list)  # its calls that got a 401 or a 403
    location: Location | None = None


class Rendered(Struct):
    """What came of running a page's scripts."""

    html: str | None = None  # None if nothing could be read
    moved_to: str | None = None  # its address in the end
    has_left: bool = False  # for another document, which was not loaded
    has_set_cookies: bool = False
    has_added_cookie: bool = False  # one that it did not have
    has_stored: bool = False  # it has left, and put something in the browser's storage before
    limit: str | None = None  # why it was cut short
    has_crashed: bool = False
    links: list[str] = field(default_factory=list)  # the documents that clicks have led to
    has_posted_form: bool = False  # a click would have


class Press(StrEnum):
    """What came of looking for a button. The browser's script gives these words."""

    MISSING = "missing"
    DISABLED = "disabled"  # or hidden
    PRESSED = "pressed"
    ONE_OF_SEVERAL = "one of several"  # and others have not been pressed yet


class Purpose(IntEnum):
    """Why a request is sent."""

    QUEUED = 0  # it has a row in the frontier, where the others have none
    ROBOTS = 1  # its `kind` is that of the URL that needs the file
    PROBE = 2
    LOGIN = 3
    SUBREQUEST = 4  # a page in the browser has made it
    THIRD_PARTY = 5  # the same, to another site: no credentials, cookies or private address
    HANDLER = 6  # a handler waits for it, or it follows the redirect of a queued POST


class CrawlRequest(Struct, frozen=True):
    url: str
    origin: str
    host: str  # the name under which it waits for its turn
    purpose: Purpose
    kind: Kind
    read: Read
    method: str = "GET"
    headers: dict[str, str] = field(default_factory=dict)  # its own; names in lower case
    body: bytes = b""
    is_replay: bool = False  # the archive answers it, if it can
    may_retry: bool = True
    secret: str = ""  # as in its `Payload`

    @property
    def key(self) -> str:
        return request_key(self.url, self.method, self.body)

    @property
    def is_for_robots(self) -> bool:
        """It asks for a robots.txt, which no rule forbids."""
        is_probe = self.purpose is Purpose.PROBE and self.url == f"{self.origin}/robots.txt"
        return self.purpose is Purpose.ROBOTS or is_probe

    @property
    def may_change_session(self) -> bool:
        """It is the user's POST or the like, whose redirect may show what it has done."""
        return self.method not in SAFE_METHODS and self.purpose in (Purpose.QUEUED, Purpose.HANDLER)

    @property
    def is_subrequest(self) -> bool:
        return self.purpose >= Purpose.SUBREQUEST

    @property
    def is_plain(self) -> bool:
        """Its reply is the one that a link to its URL would get."""
        return self.method == "GET" and not (self.headers or self.secret)


class QueuedRequest(CrawlRequest, frozen=True, kw_only=True):
    """With what the frontier knows of its URL."""

    id: int
    state: State
    depth: int
    referrer: str | None
    meta: dict[str, Any]
    to: str = ""
    is_asset: bool  # whatever else it is
    goes_last: bool  # only barren pages lead to it
    trap: str | None = None  # the pattern for which it is to be skipped
    etag: str | None = None
    modified: str | None = None
    digest: str | None = None  # these two of the stored page, if that was good
    sign: Sign | None = None

    @property
    def is_new(self) -> bool:
        """It will add a line, where other requests replace one."""
        return self.state is State.WAITING


class LargeBody(Protocol):
    """A body that waits outside memory until there is room for it."""

    size: int  # the most that it can have, once decoded

    async def load(self, reply: Reply) -> None: ...


class Reply(Struct):
    """What came of one request: a status, an error, or both."""

    url: str
    sent_at: float
    elapsed: float = 0.0
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    media_type: str | None = None
    declared_size: int | None = None  # Content-Length
    body: bytes | None = None  # decoded; None if it was not read
    large_body: LargeBody | None = None  # in place of `body`, until it is loaded
    cut: bool = False  # only the start of the body was wanted
    redirect: str | None = None
    has_cookies: bool = False  # sent or received
    sets_cookies: bool = False
    has_arrived: bool = False  # the request may have reached the server
    follows_post: bool = False  # it ends the redirects of a queued POST, which has had its effect
    is_stored: bool = False  # the crawl has it already
    location: Location | None = None  # if it was read from the archive
    head_after: float = 0.0  # seconds until the reply began
    stale_connection: bool = False  # a kept-alive one had closed; send the request again
    request_body: bytes = b""  # if it may be archived
    request_head: bytes = b""  # both heads are without secrets, for the archive
    response_head: bytes = b""
    sign: Sign | None = None  # these two once it is judged
    is_alike: bool = False

    def has_body_of(self, record: Record) -> bool:
        """If not, an earlier page stands, as after a 304, and its body is in the archive."""
        return self.body is not None and self.status == record.status


class Capture(Struct):
    """A reply less its body."""

    url: str
    sent_at: float
    request_head: bytes
    response_head: bytes
    truncated: str | None  # why the body is not all there, in WARC's words
    request_body: bytes = b""

    @classmethod
    def of(cls, reply: Reply) -> Capture:
        truncated = None
        if reply.cut or reply.error == "too-large":
            truncated = "length"
        elif reply.body is None and reply.headers.get("content-length") != "0":
            truncated = None if reply.status == 304 else "unspecified"
        url = reply.url.partition("#")[0]  # a route is no part of the request
        heads = reply.request_head, reply.response_head
        return cls(url, reply.sent_at, *heads, truncated, reply.request_body)


class Edit(Struct, array_like=True):
    """What tells whether many pages have turned into one notice."""

    says: int  # a hash of its words
    said: str  # a digest of what it was
    length_before: int
    length: int


class Result(Struct):
    """A URL's line, ready to be saved."""

    request: QueuedRequest
    record: Record
    link_info: LinkInfo = field(default_factory=LinkInfo)
    anchors: bytes | None = None  # packed Anchors
    capture: Capture | None = None
    warc: bytes = b""
    etag: str | None = None
    modified: str | None = None
    fingerprint: Fingerprint | None = None  # of an HTML page near a trap
    has_failed: bool = False  # the next run tries it again
    has_cookies: bool = False
    location: Location | None = None  # in place of `warc`, if the archive has the reply already
    rendering: Rendering | None = None
    html: tuple[str, bytes] | None = None  # as it was rendered, after its Content-Type
    html_warc: bytes = b""
    is_replayed: bool = False  # it was made from the page's own stored reply
    is_same: bool | None = None  # as the stored page, by its content; None if the bytes decide
    is_final: bool = False  # even if it has failed, it must not be sent again
    items: bytes | None = None  # as JSON Lines
    dates: dict[str, float] = field(default_factory=dict)  # of a sitemap's or a feed's links
    edit: Edit | None = None  # if a good page says something else now
    document: tuple[str | None, bytes] | None = None  # for a loop, if there is no archive
    is_judged: bool = False  # it was pending, and is to be saved now
    is_outdated: bool = False  # it is replayed, and the archive lacks what its handler asks for
    has_lost_body: bool = False  # a 304 has confirmed a body that the archive no longer has
    has_left_content: bool = False  # its redirect is by a script, from a page that has content

    @property
    def item_count(self) -> int:
        return self.items.count(b"\n") if self.items else 0


class SubReply(Struct):
    """The reply to a sub-request, ready to be saved."""

    key: str
    records: bytes
    is_archived: bool  # if not, the database keeps its records
    location: Location | None = None  # once it is saved


class Refusal(Struct):
    """A URL that will not be requested after all."""

    request: CrawlRequest
    cause: str
    detail: str
    error: str | None = None  # of its robots.txt


class Postponed(Struct):
    """It gets no result in this run, so a queued URL stays queued."""

    detail: str


Fetched = Reply | Refusal | Postponed


class TakenBack(Struct):
    """A saved page that turned out to be a block's notice. Its URL is queued again."""

    key: str


class RobotsFile(Struct):
    origin: str
    text: str
    fetched_at: float
    sitemaps: list[str] = field(default_factory=list)  # those that it names
    warc: bytes = b""


class StoredPage(Struct):
    """A line, and what is kept beside it."""

    row_id: int
    record: Record
    link_info: LinkInfo
    location: Location | None
    anchors: bytes | None
    etag: str | None
    modified: str | None
    rendering: Rendering | None = None
    items: bytes | None = None  # as JSON Lines
    run: int = 0  # that stored this version
    is_not_due: bool = False  # in the latest refresh

    @property
    def is_feed(self) -> bool:
        """Or a sitemap."""
        record = self.record
        is_xml = (record.content_type or "").endswith("xml") and not record.is_html
        return self.link_info.is_sitemap or (is_xml and bool(record.links))

    @property
    def item_count(self) -> int:
        return self.items.count(b"\n") if self.items else 0

    @property
    def has_rendered_copy(self) -> bool:
        return bool(self.rendering and self.rendering.location)


@dataclass(frozen=True)
class HostLeft:
    """A host whose URLs wait for a later run."""

    host: str
    waiting: int
    reason: str


@dataclass(frozen=True)
class Hold:
    """A host that has lost much at once. Its pages and items stand as they were."""

    host: str
    pages: int
    example: str
    reason: str  # what the example gave


@dataclass(frozen=True)
class Trap:
    pattern: str
    example: str
    skipped: int


@dataclass(frozen=True)
class Alike:
    """Pages that say the same as many others of their site, as a notice would."""

    pages: int
    example: str
    title: str | None


@dataclass(frozen=True)
class Unpressed:
    """A button behind which content may be missing."""

    selector: str  # for `click`
    label: str
    is_notice: bool
    example: str


@dataclass(frozen=True)
class Summary:
    """Where a crawl stands, over all its runs."""

    outcome: Outcome
    pages: int
    fetched: int
    waiting: int
    statuses: dict[int, int]
    errors: dict[str, int]
    skipped: dict[str, int]
    unread: dict[str, int]  # by media type
    changes: dict[str, int]
    hosts_left: list[HostLeft]
    causes: list[str]  # why no page was had, a host failed, or content could not be read
    run: int = 0  # the number of the last run that has ended
    doubted_dates: list[str] = dataclasses.field(default_factory=list)  # hosts
    held: int = 0  # pages whose new replies are not stored, since they are many losses
    holds: list[Hold] = dataclasses.field(default_factory=list)
    kept: list[str] = dataclasses.field(default_factory=list)  # pages that are refused now, and how
    traps: list[Trap] = dataclasses.field(default_factory=list)  # the largest first
    alike: Alike | None = None
    unsafe_example: str | None = None  # of the links that were skipped as unsafe
    advice: str | None = None  # if it stopped at its seeds, why, and what would go on
    items: int = 0
    ignored_meta: int = 0  # of requests that had been given another before
    unrendered: int = 0  # pages that need a browser and got none
    why_unrendered: str | None = None  # and what to install or set
    spared: int = 0  # pages not rendered, since that added nothing to others of their kind
    buttons: list[Unpressed] = dataclasses.field(default_factory=list)
    unmatched_clicks: list[str] = dataclasses.field(default_factory=list)  # selectors
    refuses: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # uses, by origin
    out: Path | None = None
    requests: int = 0  # these three count one run only
    handled: int = 0  # URLs, also from the archive
    seconds: float = 0.0


@dataclass(frozen=True)
class HostProgress:
    host: str
    waiting: int
    in_flight: int
    waits_for: str


@dataclass(frozen=True)
class Progress:
    pages: int
    waiting: int
    errors: int
    in_flight: int
    finished_now: int  # URLs that this run has dealt with
    busiest: list[HostProgress]
    seeds_read: int | None = None  # while more are to come


def request_key(url: str, method: str = "GET", body: bytes = b"") -> str:
    """A request's identity: a hash of its method, URL and body. A link is a GET with no body."""
    return hashlib.sha256(f"{method} {url}\n".encode() + body).hexdigest()[:32]


def digest_of(body: bytes) -> str:
    return "sha256:" + hashlib.sha256(body).hexdigest()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
