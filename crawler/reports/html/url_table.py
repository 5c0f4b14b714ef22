"""The report's table of URLs. It is stored by column, since similar values compress best."""

from __future__ import annotations

from typing import NamedTuple

from crawler.models import PDF_TYPE, Kind, Record, State
from crawler.policy.admission import CAUSES
from crawler.reports.links.graph import Graph, Node

_TITLE_LENGTH = 200
# The first of these that a media type contains gives its name.
_TYPE_NAMES = {
    "image/": "Image", "html": "HTML", PDF_TYPE: "PDF", "text/css": "CSS", "javascript": "Script",
    "font": "Font", "audio/": "Audio", "video/": "Video", "json": "JSON", "/xml": "XML",
    "+xml": "XML", "text/": "Text",
}  # fmt: skip


class _Line(NamedTuple):
    url: str
    group: str
    status: str
    type: str
    depth: int | None
    links_in: int
    links_out: int
    redirect: int | str | None
    detail: str
    method: str
    title: str
    canonical: int | str | None
    media_type: str | None
    size: int | None
    milliseconds: int | None
    change: str
    noindex: bool
    rendered: bool


def columns(graph: Graph, most: int) -> dict[str, list[object]]:
    lines = [_line(graph, node, most) for node in graph.nodes[:most]]
    return {name: [line[n] for line in lines] for n, name in enumerate(_Line._fields)}


def reference(graph: Graph, url: str | None, most: int) -> int | str | None:
    """A URL's number if the table has it, which is shorter. Otherwise the URL itself."""
    number = graph.number_of(url)
    return number if number is not None and number < most else url


def _line(graph: Graph, node: Node, most: int) -> _Line:
    row = node.row
    record = node.record or Record(row.url)
    title = record.title or ""
    was_waited_for = record.status or (record.error == "timeout" and record.elapsed)
    return _Line(
        url=row.url,
        group=_group(node),
        status=_status(node),
        type=_type(node),
        depth=node.depth,
        links_in=node.links_in,
        links_out=len(node.links),
        redirect=reference(graph, record.redirect, most),
        detail=_detail(node),
        method="" if row.method == "GET" else row.method,
        title=title if len(title) <= _TITLE_LENGTH else f"{title[:_TITLE_LENGTH]}…",
        canonical=reference(graph, record.canonical, most),
        media_type=record.content_type,
        size=record.size,
        milliseconds=round(record.elapsed * 1000) if was_waited_for else None,
        change=record.change or "",
        noindex=record.noindex,
        rendered=bool(record.rendered),
    )


def _group(node: Node) -> str:
    """Each URL is in exactly one, so their counts add up."""
    if not node.record:
        return "skipped" if node.row.state is State.SKIPPED else "waiting"
    if node.is_absent_sitemap:
        return "absent"
    if node.has_failed:
        return "error"
    if node.record.redirect:
        return "redirect"
    if node.row.kind is Kind.OUTSIDE:
        return "outside"
    return "page" if node.is_page else "file"


def _status(node: Node) -> str:
    record = node.record
    if not record:
        return f"skipped: {node.row.cause}" if node.row.state is State.SKIPPED else "waiting"
    if node.is_absent_sitemap:
        return "no sitemap"
    if record.error and (record.status or 0) < 400:
        return record.error
    return str(record.status)


def _type(node: Node) -> str:
    """An error page or a redirect has none: its media type says nothing of what was linked."""
    record = node.record
    if not record or node.is_absent_sitemap or not 200 <= (record.status or 0) < 300:
        return ""
    if node.is_sitemap:
        return "Sitemap"
    media_type = record.content_type or ""
    return next((name for part, name in _TYPE_NAMES.items() if part in media_type), "Other")


def _detail(node: Node) -> str:
    row = node.row
    if node.record and node.is_absent_sitemap:
        return f"a sitemap was looked for here, and there is none (HTTP {node.record.status})"
    if node.record:
        return node.record.detail or ""
    if not row.cause:
        return "it is still in the queue"
    return CAUSES[row.cause] + (f" ({row.detail})" if row.detail else "")
