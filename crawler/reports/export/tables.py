"""Records as JSON Lines, or as CSV for a spreadsheet."""

import csv
import io
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import asdict

from crawler.models import ExtractOptions, Fields, Record
from crawler.reports.plain import cell

Lines = AsyncIterator[Record | dict[str, object]]  # a dict has only a few of the fields

_BOM = "\ufeff"  # without it, Excel reads UTF-8 as a legacy encoding
_COLUMNS = [name for name in Fields.__struct_fields__ if name != "links"]


def csv_line(values: Iterable[object], *, is_first: bool = False) -> bytes:
    text = io.StringIO()
    if is_first:
        text.write(_BOM)
    # All quoted, so that a spreadsheet that splits at semicolons cannot cut a formula out of one.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(map(cell, values))
    return text.getvalue().encode()


async def write_jsonl(file: BinaryIO, records: Lines) -> int:
    count = 0
    async for record in records:
        file.write(msgspec.json.encode(record) + b"\n")
        count += 1
    return count


async def write_csv(
    file: BinaryIO, records: Lines, options: ExtractOptions, *, has_changes: bool
) -> int:
    """A row for each page or, where exactly one rule has `each`, for each of its items."""
    repeated = [
        n for n, rule in options.extract.items() if isinstance(rule, dict) and "each" in rule
    ]
    row_rule = repeated[0] if len(repeated) == 1 else None
    own = [*_COLUMNS, *options.fields]
    if has_changes:
        own.insert(1, "change")
    paths = list(_paths(options.extract, row_rule))
    names = [".".join(path) for path in paths]
    header = [own[0], *(f"data.{name}" if name in own else name for name in names), *own[1:]]
    file.write(csv_line(header, is_first=True))
    count = 0
    async for record in records:
        line: dict[str, Any] = record if isinstance(record, dict) else asdict(record)
        line["refuses"] = "\n".join(line.get("refuses", ()))
        data = line.get("data") or {}
        url, *rest = map(line.get, own)
        rest = [None if value is msgspec.UNSET else value for value in rest]
        rest = [json.dumps(v, ensure_ascii=False) if isinstance(v, dict) else v for v in rest]
        for row in _rows(data, row_rule):
            file.write(csv_line([url, *(_value(row, path) for path in paths), *rest]))
        count += 1
    return count


def _rows(data: dict[str, Any], row_rule: str | None) -> list[dict[str, Any]]:
    """One for each item of the rule named `row_rule`. A page with no items still gets a row."""
    if not row_rule:
        return [data]
    items = data.get(row_rule) or [None]
    return [data | {row_rule: item} for item in items]


def _paths(rules: dict[str, Any], row_rule: str | None) -> Iterator[tuple[str, ...]]:
    for name, rule in rules.items():
        if isinstance(rule, dict) and ("each" not in rule or name == row_rule):
            yield from ((name, *path) for path in _paths(rule, None))
        elif name != "each":
            yield (name,)


def _value(data: Any, path: tuple[str, ...]) -> object:
    for name in path:
        data = data.get(name) if data else None
    if not isinstance(data, list):
        return data
    is_plain = all(isinstance(item, str) for item in data)
    return "\n".join(data) if is_plain else json.dumps(data, ensure_ascii=False)
