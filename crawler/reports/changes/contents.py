"""The lines that count when two versions of a stored page are compared."""

from msgspec import UNSET

from crawler.models import ExtractOptions, Record, StoredPage
from crawler.parse.comparing import comparing, data
from crawler.parse.comparing.lines import lines_of_fields
from crawler.reports.source import Source
from crawler.workers import on_demand
from crawler.workers.tasks import task_for


def content_of(source: Source, page: StoredPage) -> list[str] | None:
    """Two versions are the same exactly if these are equal. None if they cannot be had."""
    record, options = page.record, source.options()
    if not record.has_body:
        return []
    by_bytes = [data.line_for_bytes(record.size or 0, record.digest)]
    if not comparing.has_lines(record.content_type, options):
        return by_bytes
    stored = source.document(page)
    if stored is None:
        return lines_of_fields(record, options) if _has_fields(record, options) else None
    task = task_for(page, *stored, options)
    task.compared = "lines"
    lines = on_demand.parse(task).lines
    return by_bytes if lines is None else lines


def _has_fields(record: Record, options: ExtractOptions) -> bool:
    """Whether its line of output has all that is compared."""
    if record.error or not comparing.compares_fields(record.content_type, options):
        return False
    names = [*options.fields, "data"] if options.extract else options.fields
    return all(getattr(record, name) is not UNSET for name in names)
