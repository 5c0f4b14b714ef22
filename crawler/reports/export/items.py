"""A crawl's items, as JSON Lines or as CSV."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from crawler.errors import ConfigError
from crawler.reports.export import updates
from crawler.reports.export.selection import Selection
from crawler.reports.export.tables import csv_line

_MOST_COLUMNS = 16_384  # of a spreadsheet


def items_of(selection: Selection) -> Iterator[Any]:
    return map(msgspec.json.decode, _lines(selection))


def write_jsonl(file: BinaryIO, selection: Selection) -> int:
    count = 0
    for line in _lines(selection):
        file.write(line + b"\n")
        count += 1
    return count


def write_updates(file: BinaryIO, selection: Selection) -> int:
    """A line for each page, with all its items."""
    count = 0
    for line in _updates(selection):
        file.write(msgspec.json.encode(line) + b"\n")
        count += 1
    return count


def write_csv(file: BinaryIO, selection: Selection) -> int:
    """A column for each key that any item has. A list or a dict is written as JSON."""
    columns: dict[str, None] = {}
    for item in items_of(selection):
        columns |= dict.fromkeys(_as_dict(item))
        if len(columns) > _MOST_COLUMNS:
            raise ConfigError(f"the items have over {_MOST_COLUMNS:,} keys; use --format jsonl")
    file.write(csv_line(columns, is_first=True))
    count = 0
    for item in map(_as_dict, items_of(selection)):
        file.write(csv_line(_flat(item.get(name)) for name in columns))
        count += 1
    return count


def _updates(selection: Selection) -> Iterator[dict[str, object]]:
    for page in selection.pages():
        if not updates.is_news(selection, page):
            continue
        if page.items:
            items = list(map(msgspec.Raw, page.items.splitlines()))
            yield updates.name_of(page.record) | {"items": items}
        elif updates.had_items(selection, page):
            yield updates.gone(page.record)
    for page in updates.newly_refused(selection):
        if page.items or updates.had_items(selection, page):
            yield updates.gone(page.record)
    yield from map(updates.gone, updates.removed_lines(selection, lambda page: page.items))


def _lines(selection: Selection) -> Iterator[bytes]:
    for page in selection.pages():
        yield from (page.items or b"").splitlines()


def _as_dict(item: Any) -> dict[str, Any]:
    """A Struct may be written as a list."""
    return item if isinstance(item, dict) else {"item": item}


def _flat(value: Any) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
