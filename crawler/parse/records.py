"""Puts a URL's line together from its reply, and from what was parsed of that."""

from msgspec import UNSET
from msgspec.structs import replace

from crawler import urls
from crawler.models import (
    PDF_TYPE,
    ExtractOptions,
    QueuedRequest,
    Read,
    Record,
    Rendering,
    Reply,
    Result,
    StoredPage,
    timestamp,
)
from crawler.parse import headers, merging
from crawler.parse.parsed import Parsed

_LONGEST_VALIDATOR = 1000


def begin(request: QueuedRequest, reply: Reply, options: ExtractOptions) -> Result:
    record = Record(
        request.url, reply.status, reply.error, reply.detail, reply.redirect, request.depth,
        request.referrer, timestamp(reply.sent_at), round(reply.elapsed, 3), reply.media_type,
        reply.declared_size if reply.body is None else len(reply.body),
    )  # fmt: skip
    record.checked_at = record.changed_at = record.fetched_at
    record.meta = request.meta or UNSET
    if request.method != "GET":
        record.url = reply.url  # where its redirects have led
        record.method, record.request = request.method, request.key
    if record.redirect:  # a browser keeps the fragment, unless the redirect has its own
        location = reply.headers.get("location", "").partition("\n")[0]
        record.redirect += urls.route_in(location if "#" in location else request.url)
    return Result(
        request,
        options.blank(record),
        has_cookies=reply.has_cookies,
        location=reply.location,
        is_replayed=request.is_replay and reply.is_stored,
    )


def fill(result: Result, reply: Reply, parsed: Parsed, options: ExtractOptions, agent: str) -> None:
    record = result.record
    if parsed.error or parsed.detail:
        record.error, record.detail = parsed.error, parsed.detail
    if record.ok and record.digest:
        result.etag = _validator(reply.headers.get("etag"))
        result.modified = _validator(reply.headers.get("last-modified"))
    headers.add_to(parsed, reply, agent, options.drop_params)
    record.title, record.description = parsed.title, parsed.description
    record.language, record.canonical = parsed.language, parsed.canonical
    record.noindex, record.links = parsed.noindex, parsed.links
    parsed.fill_content(record, options)
    parsed.link_info.is_sitemap = parsed.is_sitemap
    parsed.link_info.only_tested = result.request.read is Read.NOTHING
    result.link_info, result.anchors = parsed.link_info, parsed.anchors
    result.fingerprint, result.dates = parsed.fingerprint, parsed.dates
    if parsed.shell or parsed.placeholder:
        result.rendering = Rendering(
            parsed.shell, parsed.placeholder, text_length=parsed.text_length
        )


def parsed_again(page: StoredPage, parsed: Parsed | None, options: ExtractOptions) -> StoredPage:
    record = options.blank(replace(page.record))
    if parsed is None:
        return replace(page, record=record)
    parsed.fill_content(record, options)
    record.title = record.title or parsed.title
    if parsed.error or record.content_type == PDF_TYPE:
        record.error, record.detail = parsed.error, parsed.detail
    # Links that came from headers or the user's parsers are kept. The body's own are replaced,
    # unless it is only one of the two versions of a page that was rendered.
    addresses = set() if page.rendering else {link.partition("?")[0] for link in parsed.links}
    others = (link for link in record.links if link.partition("?")[0] not in addresses)
    tidied = (urls.drop_params(link, options.drop_params) for link in others)
    record.links = list(dict.fromkeys([*parsed.links, *tidied]))
    new, anchors = parsed.link_info, parsed.anchors
    if page.rendering:
        new.assets = merging.joined(new.assets, page.link_info.assets)
        anchors = merging.joined_anchors(anchors, page.anchors)
    link_info = replace(page.link_info, assets=new.assets, only_named=new.only_named)
    return replace(page, record=record, link_info=link_info, anchors=anchors)


def _validator(value: str | None) -> str | None:
    """Only one that can be sent back as it came."""
    if value and value.isascii() and value.isprintable() and len(value) <= _LONGEST_VALIDATOR:
        return value
    return None
