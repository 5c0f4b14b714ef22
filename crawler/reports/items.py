"""A crawl's items, as JSON Lines or as CSV."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from crawler.errors import ConfigError
from crawler.reports.source import Source
from crawler.reports.tables import csv_line

_MOST_COLUMNS = 16_384  # of a spreadsheet


def items_of(source: Source, match: str | None) -> Iterator[Any]:
    return map(msgspec.json.decode, _lines(source, match))


def write_jsonl(file: BinaryIO, source: Source, match: str | None) -> int:
    count = 0
    for line in _lines(source, match):
        file.write(line + b"\n")
        count += 1
    return count


def write_csv(file: BinaryIO, source: Source, match: str | None) -> int:
    """A column for each key that any item has. A list or a dict is written as JSON."""
    columns: dict[str, None] = {}
    for item in items_of(source, match):
        columns |= dict.fromkeys(_as_dict(item))
        if len(columns) > _MOST_COLUMNS:
            raise ConfigError(f"the items have over {_MOST_COLUMNS:,} keys; use --format jsonl")
    file.write(csv_line(columns, is_first=True))
    count = 0
    for item in map(_as_dict, items_of(source, match)):
        file.write(csv_line(_flat(item.get(name)) for name in columns))
        count += 1
    return count


def _lines(source: Source, match: str | None) -> Iterator[bytes]:
    for page in source.pages(match):
        yield from (page.items or b"").splitlines()


def _as_dict(item: Any) -> dict[str, Any]:
    """A Struct may be written as a list."""
    return item if isinstance(item, dict) else {"item": item}


def _flat(value: Any) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
