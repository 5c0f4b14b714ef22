"""The settings. Each is declared once, here; flags, help and the docs' table come from that."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct, field

from crawler import urls
from crawler.errors import ConfigError
from crawler.models import (
    CONTENT_RULES,
    HTML_TYPES,
    MARKDOWN_TYPES,
    CrawlRequest,
    ExtractOptions,
    Kind,
    Purpose,
    Read,
)
from crawler.version import __version__

Count = Annotated[int, Meta(ge=1)]
Number = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Duration = Annotated[float, Meta(gt=0, le=1e9)]
Size = Annotated[int, Meta(ge=1, le=2_000_000_000)]  # a body is held in memory
Words = tuple[str, ...]

MEDIA_TYPES = {
    "html": HTML_TYPES,
    "text": ("text/plain", *MARKDOWN_TYPES, "text/csv"),
    "xml": ("*/xml", "application/*+xml"),
    "json": ("*/json", "*+json"),
    "pdf": ("application/pdf",),
    "image": ("image/*",),
    "css": ("text/css",),
    "js": ("*/javascript", "*/x-javascript"),
    "font": ("font/*",),
}
HOST_SETTINGS = (
    "delay", "per_host", "max_pages_per_host", "robots", "robots_meta", "timeout", "retries",
    "max_size", "render", "scroll", "click",
)  # fmt: skip
HOST_SECRETS = ("headers", "login")
DEFAULT_MAX_SIZE = 25_000_000

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
UNITS: dict[str, Mapping[str, float]] = {
    "max_size": _BYTES, "max_time": _SECONDS, "timeout": _SECONDS, "delay": _SECONDS,
    "patience": _SECONDS, "max_age": _SECONDS,
}  # fmt: skip
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")


class Topic(StrEnum):
    """The headings of --help, in order."""

    SCOPE = "What to crawl"
    LIMITS = "Limits"
    POLITENESS = "Politeness"
    JAVASCRIPT = "JavaScript"
    OUTPUT = "Output"
    NETWORK = "Network"
    LOGIN = "Logging in"
    CONFIG = "Config and profiles"
    RERUN = "Running a crawl again"
    GENERAL = "General"


class About(NamedTuple):
    """What --help and the docs say of a setting."""

    topic: Topic
    meaning: str
    default: str | None = None  # in words, where the declared value does not say it well


class Login(Struct, frozen=True, forbid_unknown_fields=True):
    url: str  # of the page with the form
    form: dict[str, str]
    logged_out: str | None = None  # a selector that matches only once the session has ended

    def __repr__(self) -> str:
        return "Login(...)"


class Settings(Struct, frozen=True, dict=True):
    """Build one with `Settings.of`, which checks the values."""

    seeds: Annotated[
        Words, About(Topic.SCOPE, "The URLs to start from, or files that list them.")
    ] = ()
    out: Annotated[
        str | None,
        About(
            Topic.OUTPUT,
            "The crawl's folder. In Python, nothing is kept unless you set this.",
            default="crawls/NAME",
        ),
    ] = None
    name: Annotated[
        str | None,
        About(
            Topic.OUTPUT,
            "Names the default folder, and a shared crawl in its database.",
            default="made from the seeds and the profile",
        ),
    ] = None
    concurrency: Annotated[
        Count,
        About(Topic.POLITENESS, "The most requests in flight at once, over all hosts."),
    ] = 32
    per_host: Annotated[
        Count,
        About(Topic.POLITENESS, "The most requests in flight at once to one host."),
    ] = 1
    delay: Annotated[
        Seconds,
        About(
            Topic.POLITENESS,
            "The least time, in seconds, between two requests to one host. A longer Crawl-delay in"
            " robots.txt wins.",
        ),
    ] = 1.0
    per_ip: Annotated[
        Count,
        About(Topic.POLITENESS, "Give one IP address at most the load of this many hosts."),
    ] = 4
    group_by: Annotated[
        Literal["host", "domain"] | None,
        About(
            Topic.POLITENESS,
            "Whether `per_host` and `delay` apply to each `host` or to each registered `domain`.",
            default="`host`, or `domain` when `scope` is `domain`",
        ),
    ] = None
    scope: Annotated[
        Literal["path", "site", "domain", "any"],
        About(
            Topic.SCOPE,
            "How far the crawl may go from each seed: below its `path`, over its `site`, over its"
            " whole `domain`, or to `any` host.",
        ),
    ] = "site"
    include: Annotated[
        Words,
        About(
            Topic.SCOPE, "Crawl only the pages whose URL matches one of these regular expressions."
        ),
    ] = ()
    exclude: Annotated[
        Words,
        About(
            Topic.SCOPE,
            "Do not fetch a page, asset or outside link whose URL matches one of these regular "
            "expressions.",
        ),
    ] = ()
    max_depth: Annotated[
        Number | None,
        About(Topic.LIMITS, "Follow at most this many links in a row from a seed."),
    ] = None
    max_pages: Annotated[
        Count | None,
        About(
            Topic.LIMITS,
            "Stop after this many pages, counted over all runs. Redirects and errors count too.",
        ),
    ] = None
    max_time: Annotated[
        Duration | None,
        About(Topic.LIMITS, "Stop this run after this many seconds, or a time such as `30m`."),
    ] = None
    max_age: Annotated[
        Duration | None,
        About(
            Topic.RERUN,
            "With `--refresh`, ask only for the pages that are due, and keep every page younger"
            " than this, as in `30d`.",
        ),
    ] = None
    max_pages_per_host: Annotated[
        Count,
        About(
            Topic.LIMITS, "Take at most this many pages from one host. Its other URLs stay queued."
        ),
    ] = 100_000
    drop_params: Annotated[
        Words,
        About(
            Topic.SCOPE, "Remove these query parameters from every link. A name may contain `*`."
        ),
    ] = ("utm_*", "fbclid", "gclid", "replytocom")
    skip_traps: Annotated[
        bool,
        About(
            Topic.SCOPE,
            "Skip endless URL patterns and the feeds of single pages, and remove session ids from"
            " links.",
        ),
    ] = True
    skip_unsafe: Annotated[
        bool,
        About(
            Topic.LOGIN,
            "Skip links that lock a wiki page and, with a session, those that may log out or"
            " delete something.",
        ),
    ] = True
    user_agent: Annotated[
        str,
        About(
            Topic.POLITENESS,
            "The User-Agent header. Its first product name chooses the rules in robots.txt.",
            default="Mannerly/VERSION",
        ),
    ] = f"Mannerly/{__version__}"
    contact: Annotated[
        str | None,
        About(
            Topic.POLITENESS,
            "A URL or email address for site owners, which is added to the User-Agent header.",
        ),
    ] = None
    robots: Annotated[
        bool,
        About(Topic.POLITENESS, "Obey robots.txt. Turning this off also turns off `robots_meta`."),
    ] = True
    robots_meta: Annotated[
        bool,
        About(
            Topic.POLITENESS, "Obey `nofollow` in a page's robots meta tag or X-Robots-Tag header."
        ),
    ] = True
    timeout: Annotated[
        Duration,
        About(
            Topic.NETWORK, "How many seconds a whole reply, or a rendered page's scripts, may take."
        ),
    ] = 60.0
    retries: Annotated[
        Number,
        About(
            Topic.NETWORK,
            "How often to retry after a temporary failure, such as a timeout or a 5xx.",
        ),
    ] = 2
    patience: Annotated[
        Seconds,
        About(
            Topic.NETWORK,
            "How long to wait for a host, or the network, that has stopped answering.",
            default="10m",
        ),
    ] = 600.0
    max_size: Annotated[
        Size,
        About(
            Topic.LIMITS,
            "The largest body to read, after decompression, in bytes or as in `5MB`.",
            default="25 MB",
        ),
    ] = DEFAULT_MAX_SIZE
    types: Annotated[
        Words,
        About(
            Topic.SCOPE, "Read only the bodies of these types, given as short names or media types."
        ),
    ] = ("html", "text", "xml", "json", "pdf")
    private_hosts: Annotated[
        Literal["seeds", "all", "none"],
        About(
            Topic.NETWORK,
            "Which hosts may resolve to a private or loopback address: `seeds`, `all` or `none`.",
        ),
    ] = "seeds"
    proxy: Annotated[
        str | None,
        About(
            Topic.NETWORK,
            "The URL of an HTTP proxy. An empty value means no proxy.",
            default="`$http_proxy` and `$https_proxy`",
        ),
    ] = None
    ca_file: Annotated[
        str | None,
        About(
            Topic.NETWORK,
            "Also trust the certificates in this PEM file.",
            default="`$SSL_CERT_FILE`",
        ),
    ] = None
    headers: Annotated[
        dict[str, str],
        About(
            Topic.LOGIN,
            "Send these headers to the seeds' sites. Give each as `--header 'Name: value'`.",
        ),
    ] = field(default_factory=dict)
    cookies: Annotated[
        str | None,
        About(
            Topic.LOGIN,
            "Start with the cookies that this `cookies.txt` file has for the seeds' domains.",
        ),
    ] = None
    sitemaps: Annotated[
        bool,
        About(Topic.SCOPE, "Also read the sitemaps that robots.txt names, or else `/sitemap.xml`."),
    ] = False
    assets: Annotated[
        bool,
        About(
            Topic.SCOPE,
            "Also fetch each page's images, stylesheets and scripts, regardless of `scope`, "
            "`types` and `max_depth`.",
        ),
    ] = False
    check_external: Annotated[
        bool,
        About(
            Topic.SCOPE, "Request each link that leaves the scope once, to see whether it works."
        ),
    ] = False
    render: Annotated[
        Literal["auto", "always", "never"],
        About(
            Topic.JAVASCRIPT,
            "Which pages to run in a browser. With `auto`, only those that are empty without"
            " their scripts, or seem to await a part.",
        ),
    ] = "auto"
    scroll: Annotated[
        Number,
        About(
            Topic.JAVASCRIPT,
            "Scroll each rendered page to its end up to this many times, to load endless lists.",
        ),
    ] = 0
    click: Annotated[
        Words,
        About(
            Topic.JAVASCRIPT,
            "CSS selectors of buttons. Press each on every page that has it, for as long as that"
            " adds something.",
        ),
    ] = ()
    browser: Annotated[
        str | None,
        About(
            Topic.JAVASCRIPT,
            "The program to render with: Chromium, Chrome or Edge.",
            default="found on `$PATH`",
        ),
    ] = None
    sandbox: Annotated[
        bool, About(Topic.JAVASCRIPT, "Run the browser only if its sandbox can start.")
    ] = True
    archive: Annotated[bool, About(Topic.OUTPUT, "Keep the replies in WARC files.")] = True
    fields: Annotated[
        tuple[Literal["text", "markdown", "structured"], ...],
        About(
            Topic.OUTPUT,
            "Add more to each line of output: the page's main content as `text` or `markdown`, or"
            " its JSON-LD and OpenGraph tags as `structured`.",
        ),
    ] = ()
    main: Annotated[
        str | None,
        About(
            Topic.OUTPUT,
            "A CSS selector for the main content. Where it matches nothing, the usual rules apply.",
        ),
    ] = None
    strip: Annotated[
        Words, About(Topic.OUTPUT, "CSS selectors for what to leave out of the main content.")
    ] = ()
    extract: Annotated[
        dict[str, Any],
        About(
            Topic.OUTPUT,
            "Add data found by CSS selectors to each line. `name=selector` takes the first match,"
            " and `name[]=selector` takes all.",
        ),
    ] = field(default_factory=dict)
    # They are tried on each line as `diff` shows it.
    ignore: Annotated[
        Words,
        About(
            Topic.RERUN,
            "In a refresh, text that matches one of these regular expressions is no change.",
        ),
    ] = ()
    database: Annotated[
        str | None,
        About(
            Topic.OUTPUT,
            "The URL of a PostgreSQL database, through which several machines share the crawl.",
        ),
    ] = None
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, **values: Any) -> Settings:
        return cls(**checked(values))

    def __repr__(self) -> str:
        return "Settings(...)"  # seeds, headers and URLs may hold passwords

    @cached_property
    def extract_options(self) -> ExtractOptions:
        return ExtractOptions(
            tuple(sorted(set(self.fields))), self.extract, self.dropped_params, self.assets,
            self.main or None, self.strip, CONTENT_RULES, self.check_external,
            keeps_digest=bool(self.database or (self.out and not self.archive)),
            ignore=self.ignore,
        )  # fmt: skip

    @cached_property
    def dropped_params(self) -> Words:
        return (*self.drop_params, urls.SESSION_IDS) if self.skip_traps else self.drop_params

    @cached_property
    def agent_header(self) -> str:
        return f"{self.user_agent} (+{self.contact})" if self.contact else self.user_agent

    @cached_property
    def by_domain(self) -> bool:
        return (self.group_by or self.scope) == "domain"

    def host_key(self, url: str) -> str:
        """The name under which a URL is queued, and which shares one set of limits."""
        origin = urls.origin_of(url)
        return urls.domain_of(origin) if self.by_domain else urls.host_of(origin)

    def at(self, origin: str) -> Settings:
        """These settings with the `[hosts]` entries for an origin applied."""
        if not self.hosts:
            return self
        values = {k: v for k, v in self._entries_at(origin).items() if k not in HOST_SECRETS}
        return msgspec.structs.replace(self, **values) if values else self

    def request(self, url: str, purpose: Purpose, kind: Kind, read: Read) -> CrawlRequest:
        """A GET for a URL that has no row."""
        host, may_retry = self.host_key(url), purpose is not Purpose.PROBE
        return CrawlRequest(
            url, urls.origin_of(url), host, purpose, kind, read, may_retry=may_retry
        )

    def login_at(self, origin: str) -> Login | None:
        login = self._entries_at(origin).get("login") if self.hosts else None
        return Login(**login) if login else None

    def _entries_at(self, origin: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name in self._entry_names(origin):
            values |= self.hosts.get(name, {})
        return values

    def _entry_names(self, origin: str) -> Iterator[str]:
        """The most particular comes last."""
        host = urls.host_of(origin)
        if self.by_domain:
            yield urls.domain_of(origin)
        names = host, f"www.{host}", urls.address_of(origin)[0]
        yield from names
        yield from (name + port_of(origin) for name in names)


def port_of(origin: str) -> str:
    return urls.address_of(origin)[1] or (":443" if origin.startswith("https") else ":80")


@cache
def declared() -> dict[str, msgspec.structs.FieldInfo]:
    return {setting.name: setting for setting in msgspec.structs.fields(Settings)}


def description_of(name: str) -> About | None:
    for note in get_args(declared()[name].type):
        if isinstance(note, About):
            return note
    return None


def checked(values: Mapping[str, Any], allowed: Iterable[str] | None = None) -> dict[str, Any]:
    """One layer of settings in their proper types. An error names the key, never a secret."""
    known = list(allowed or declared())
    result = {}
    for key, value in values.items():
        if key not in known:
            raise UnknownSettingError(key, known)
        try:
            result[key] = _checked_value(key, value)
        except (ValueError, msgspec.ValidationError) as error:
            raise ConfigError(f"{key}: {_in_plain_words(str(error))}") from None
    return result


class UnknownSettingError(ConfigError):
    def __init__(self, key: str, known: list[str]) -> None:
        similar = difflib.get_close_matches(str(key).lower(), [*known, "profiles"], n=2)
        self.close = [name for name in similar if name != key]
        advice = ""
        if key in declared():
            self.close = [key]
            advice = f" for a host, which takes {', '.join(known)}"
        elif key == "login":
            self.close = [key]
            advice = ' here; put it under [hosts."example.org"]'
        elif self.close:
            advice = f"; did you mean {self.close[0]}?"
        super().__init__(f"unknown setting {key!r}{advice}")


def _in_plain_words(message: str) -> str:
    message = re.sub(r" - at `.*|`| \| null", "", message)
    for word, plain in {
        "Expected": "expected", "int": "a whole number", "float": "a number", "str": "text",
        "bool": "true or false", "array": "a list", "object": "a table",
    }.items():  # fmt: skip
        message = re.sub(rf"(^|(?<=xpected )|(?<=got )){word}\b", plain, message)
    return message


def _checked_value(key: str, value: Any) -> Any:
    if key == "hosts":
        return _checked_hosts(value)
    if key == "login":
        return _checked_login(msgspec.convert(value, Login))
    if key == "headers":
        return checked_headers(msgspec.convert(value, dict[str, str]))
    setting = declared()[key]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(setting.default, tuple) and isinstance(value, Iterable):
        items = [value] if isinstance(value, str) else value
        value = [str(item) if key == "seeds" else item for item in items]
    elif key in UNITS and isinstance(value, str):
        value = _with_unit(key, value)
    if (choices := choices_of(key)) and value is not None:
        for item in value if isinstance(value, list) else [value]:
            if item not in choices:
                raise ValueError(f"{item!r} is not one of {', '.join(choices)}")
    value = msgspec.convert(value, setting.type)
    if value is not None:
        _check_meaning(key, value)
    return value


def choices_of(key: str) -> tuple[str, ...]:
    def literals(annotation: Any) -> Iterator[str]:
        for argument in getattr(annotation, "__args__", ()):
            if isinstance(argument, str):
                yield argument
            else:
                yield from literals(argument)

    return tuple(literals(declared()[key].type))


def _with_unit(key: str, text: str) -> float:
    units = UNITS[key]
    match = re.fullmatch(r"\s*(-?\d*\.?\d+)\s*([a-z]*)\s*", text.lower())
    if not match or (match[2] and match[2] not in units):
        raise ValueError(
            f"expected a number, or one with a unit ({', '.join(units)}); got {text!r}"
        )
    amount = float(match[1]) * units.get(match[2], 1)
    return round(amount) if units is _BYTES else amount


def _check_meaning(key: str, value: Any) -> None:
    if key in ("include", "exclude", "ignore"):
        for pattern in value:
            check_pattern(pattern)
    elif key == "types":
        for name in value:
            if name not in MEDIA_TYPES and "/" not in name and name != "*":
                known = ", ".join(MEDIA_TYPES)
                raise ValueError(f"{name!r} is no media type like image/png, nor one of {known}")
    elif key in ("user_agent", "contact"):
        if not value.strip() or not _HEADER_VALUE.fullmatch(value):
            raise ValueError("expected one line of text")
    elif key == "name" and not re.fullmatch(r"\w[\w .@+-]{0,99}", value):
        raise ValueError("expected up to 100 letters, digits, dots and dashes; for a path, set out")
    elif key == "out" and (not value or "\0" in value):
        raise ValueError("expected the path of a folder")
    elif key == "out" and value == "-":
        raise ValueError("a crawl is kept in a folder, from which the export command prints")
    elif key in ("browser", "cookies") and "\0" in value:
        raise ValueError("expected the path of a file")
    elif key == "database" and not value.startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL like postgresql://user:password@host/database")


def check_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ConfigError(f"{pattern!r} is not a regular expression: {error}") from None


def _checked_hosts(value: Any) -> dict[str, dict[str, Any]]:
    hosts = {}
    for name, entry in msgspec.convert(value, dict[str, dict[str, Any]]).items():
        match = re.fullmatch(r"([^/:*@\s]+|\[.*\])(:\d+)?", name)
        url = urls.resolve(f"http://{match[1]}/") if match else None
        if not match or not url:
            shown = urls.without_credentials(name)
            raise ValueError(f'{shown!r} is not a host; write "example.org" or "example.org:8080"')
        if "." not in name and any(map(_is_rest_of_a_name, entry.items())):
            raise ValueError(f'put a name with dots in quotes: [hosts."{name}.…"]')
        try:
            settings = checked(entry, (*HOST_SETTINGS, *HOST_SECRETS))
        except ConfigError as error:
            raise ValueError(f'"{name}": {error}') from None
        hosts[urls.address_of(urls.origin_of(url))[0] + (match[2] or "")] = settings
    return hosts


def _is_rest_of_a_name(item: tuple[str, Any]) -> bool:
    """TOML reads [hosts.example.org] as a table `org` inside the entry `example`."""
    key, value = item
    return isinstance(value, dict) and not difflib.get_close_matches(
        key.lower(), [*HOST_SECRETS, *declared()], cutoff=0.8
    )


def _checked_login(login: Login) -> dict[str, Any]:
    url = urls.resolve(login.url)
    if not url:
        raise ValueError("url: expected the whole address of the login page, with http(s)://")
    if not login.form:
        raise ValueError('form: expected its fields, as { username = "me", password = "…" }')
    return {"url": url, "form": login.form, "logged_out": login.logged_out}


def checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name may hold letters, digits and dashes")
        if not _HEADER_VALUE.fullmatch(value.strip()):
            raise ValueError(f"{name} must be one line of text")
    return {name: value.strip() for name, value in headers.items()}
