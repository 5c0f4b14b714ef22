"""The real crawler on a small built-in web."""

import asyncio
from pathlib import Path

import click

from crawler.cli import running, summary
from crawler.cli.demo_web import APP, SITES, serve
from crawler.cli.terminal import say, show_log
from crawler.crawl import Crawler
from crawler.render.chromium.browser import Browser
from crawler.render.chromium.programs import NoBrowserError
from crawler.reports.stored import StoredCrawl
from crawler.settings.config import Settings


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--out", default="crawls/mannerly-demo", metavar="FOLDER", show_default=True)
def demo(out: str) -> int:
    """Crawl a few small sites on loopback, with no network. Each run starts over."""
    show_log(verbose=False)
    has_browser = asyncio.run(_has_browser())
    with serve([*SITES, APP] if has_browser else [*SITES]) as seeds:
        last = ", a newspaper and a JavaScript gallery" if has_browser else " and a newspaper"
        say(f"Serving a library, a shop{last}: {' '.join(seeds)}")
        crawler = Crawler(seeds, out=out, fresh=True, delay=0.1, per_host=2, proxy="")
        status = running.run(crawler, summary.opening(crawler.settings, None, None))
    with StoredCrawl(out) as stored:
        stored.report(Path(out, "report.html"))
    say(f"Report: {Path(out, 'report.html')}", f"Try next: mannerly links {out}")
    return status


async def _has_browser() -> bool:
    try:
        browser = await Browser.start(Settings())
    except NoBrowserError:
        return False
    await browser.close()
    return True
