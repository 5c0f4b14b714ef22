"""One self-contained HTML page about a crawl.

The data goes into the page as JSON, and its script makes only text nodes of it. Long lists and
the tree are drawn as they are opened, which keeps a large crawl usable.
"""

import base64
import hashlib
from collections import defaultdict
from datetime import datetime
from heapq import nlargest
from importlib.resources import files
from string import Template
from typing import Any

import msgspec

from crawler import urls
from crawler.reports import politeness
from crawler.reports.links import check_links
from crawler.reports.source import Source

_SLOWEST = 100
_EXAMPLES = 20  # pages shown for one broken link or one title
_TITLE = 120


def render(source: Source) -> bytes:
    style, script, page = (
        files(__package__).joinpath(f"report.{kind}").read_text("utf-8")
        for kind in ("css", "js", "html")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = msgspec.json.encode(_data(source)).decode().replace("<", "\\u003c")
    return (
        Template(page).substitute(style=style, script=script, hash=script_hash, data=data).encode()
    )


def _data(source: Source) -> dict[str, Any]:
    tree, timings, size, latest = [], [], 0, ""
    titles: dict[str, list[str]] = defaultdict(list)
    requests: dict[str, list[tuple[float, float]]] = defaultdict(list)
    settings = source.settings
    by_domain = (settings.get("group_by") or settings.get("scope")) == "domain"
    host_of = urls.domain_of if by_domain else urls.host_of
    for page in source.pages():
        record = page.record
        if not page.link_info.only_tested:
            tree.append((record.url, record.error or record.status, (record.title or "")[:_TITLE]))
        if record.ok and record.is_html and record.title:
            titles[record.title].append(record.url)
        is_request = not urls.is_route(record.url)  # routes share their document's reply
        if is_request and (record.status or record.elapsed):
            start = datetime.fromisoformat(record.fetched_at).timestamp()
            times = requests[host_of(urls.origin_of(record.url))]
            if start >= source.limits_since - 0.001:
                times.append((start, record.elapsed))
            latest = max(latest, record.fetched_at)
            timings.append((record.elapsed, record.size or 0, record.url))
        size += (record.size or 0) if record.digest else 0
    links = check_links(source)
    twins = sorted((item for item in titles.items() if len(item[1]) > 1), key=lambda i: -len(i[1]))
    busiest = sorted(filter(requests.get, requests), key=lambda host: -len(requests[host]))
    return {
        "name": source.name,
        "summary": vars(source.summary()) | {"out": None},
        "bytes": size,
        "latest": latest,
        "hostCount": len(requests),
        "broken": [
            (finding.url, finding.reason, len(finding.pages), finding.pages[:_EXAMPLES])
            for finding in links.of("broken") + links.of("missing-anchor")
        ],
        "slow": nlargest(_SLOWEST, timings),
        "twins": [(title, len(pages), pages[:_EXAMPLES]) for title, pages in twins],
        "hosts": [
            politeness.chart(host, source.host(host).pace, requests[host]) for host in busiest
        ],
        "tree": tree,
    }
