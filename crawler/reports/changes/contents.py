"""The lines that count when two versions of a stored page are compared."""

import json

from msgspec.structs import replace

from crawler.models import StoredPage
from crawler.parse import charsets, comparing, sniff
from crawler.parse.parsed import Parsed
from crawler.reports.source import Source
from crawler.workers import on_demand
from crawler.workers.tasks import task_for


def content_of(source: Source, page: StoredPage) -> list[str] | None:
    """Two versions are the same exactly if these are equal. None if they cannot be had."""
    record = page.record
    if not record.has_body:
        return []
    own = source.options()
    options = comparing.options_for(record.content_type, own)
    if options is None and not sniff.is_text_type(record.content_type):
        return [f"{record.size or 0:,} bytes, {record.digest}"]
    stored = source.document(page)
    if stored is None:  # its line may have what was asked for
        parsed = Parsed(markdown=record.markdown or record.text or None, data=record.data or None)
        return _lines(parsed) or None
    if options is None:
        return charsets.decode(*stored, record.url).splitlines()
    if options.fields:
        options = replace(options, fields=("markdown",))
    parsed = on_demand.parse(task_for(page, *stored, options))
    return None if parsed.error else _lines(parsed)


def _lines(parsed: Parsed) -> list[str]:
    data = json.dumps(parsed.data, indent=2, ensure_ascii=False) if parsed.data else ""
    return [*data.splitlines(), *(parsed.markdown or "").splitlines()]
