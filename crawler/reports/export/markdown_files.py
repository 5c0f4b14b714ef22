"""A folder with a Markdown file for each page that is worth one."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Callable
from typing import NamedTuple

from crawler.models import PDF_TYPE, ExtractOptions, Record
from crawler.reports.export.corpus import UNREADABLE, Corpus
from crawler.reports.export.names import HTML_SUFFIXES, Names
from crawler.reports.export.selection import Selection
from crawler.reports.export.target import Target
from crawler.workers.pool import Pool

log = logging.getLogger(__name__)

_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class LeftOut(NamedTuple):
    url: str
    reason: str
    detail: str | None  # the page that stands for it, or what went wrong


class MarkdownFiles(NamedTuple):
    options: ExtractOptions
    keeps_all: bool
    on_left_out: Callable[[LeftOut], object]

    def suffix_of(self, record: Record) -> tuple[str, tuple[str, ...]] | None:
        return (".md", HTML_SUFFIXES) if record.is_html or record.content_type == PDF_TYPE else None

    async def write(self, selection: Selection, names: Names, target: Target, pool: Pool) -> int:
        with contextlib.closing(Corpus(selection.source)) as corpus:
            async for page, record in selection.records(self.options, pool):
                if not (name := names.of(record.unique_url)):
                    continue
                if _is_unreadable(record):
                    log.warning("%s is left out: %s", record.url, record.detail)
                    self.on_left_out(LeftOut(record.url, UNREADABLE, record.detail))
                else:
                    corpus.add(page, record, name, _front_matter(record))
            if not self.keeps_all:
                for page in selection.source.all_pages():
                    corpus.survey(page)
                corpus.thin_out()
            for left_out in map(LeftOut._make, corpus.left_out()):
                names.take_back(left_out.url)  # so that its file of an earlier export goes
                self.on_left_out(left_out)
            written = 0
            for name, front_matter, markdown in corpus.kept():
                with target.writing(name) as file:
                    file.write(f"{front_matter}\n{markdown}\n".encode())
                written += 1
            return written


def _is_unreadable(record: Record) -> bool:
    is_empty_shell = record.rendered is not None and record.detail and not record.markdown
    return bool(is_empty_shell or (record.error and record.markdown is None))


def _front_matter(record: Record) -> str:
    """A JSON string is a YAML string, so a title stays one."""
    facts = {
        "url": record.url,
        "title": record.title or "",
        "description": record.description,
        "language": record.language,
        "fetched_at": record.fetched_at,
    }
    lines = [
        f"{name}: {_NOT_YAML.sub(' ', json.dumps(value, ensure_ascii=False))}"
        for name, value in facts.items()
        if value is not None
    ]
    return "\n".join(["---", *lines, "---", ""])
