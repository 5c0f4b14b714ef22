"""One self-contained HTML page about a crawl.

The data goes into the page compressed, and its script makes only text nodes of it. The script
draws one view at a time, and long lists a page at a time, which keeps a large crawl usable.
"""

import base64
import gzip
import hashlib
import logging
from importlib.resources import files
from string import Template

import msgspec

from crawler.reports.html.report_data import collect
from crawler.reports.source import Source

log = logging.getLogger(__name__)

# They are joined into one script, in this order.
_SCRIPTS = (
    "data", "text", "history", "elements", "csv", "url_list", "url_details", "link_list",
    "folders", "politeness", "overview", "main",
)  # fmt: skip


def render(source: Source) -> bytes:
    data, links = collect(source)
    for sentence in data["leftOut"]:
        log.warning("%s", sentence)
    script = "\n".join(_read(f"report_js/{name}.js") for name in _SCRIPTS)
    page = Template(_read("report.html")).substitute(
        style=_read("report.css"),
        script=script,
        hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=_packed(msgspec.json.encode(data)),
        links=_packed(links),
    )
    return page.encode()


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
