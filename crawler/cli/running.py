"""Runs a crawl in the foreground, until it ends or a signal stops it."""

import asyncio
import gc
import signal

from crawler.cli import summary
from crawler.cli.progress import show_progress
from crawler.cli.terminal import say
from crawler.crawl import Crawler
from crawler.models import Summary

_EXIT_STATUS = {"finished": 0, "limit": 0, "unfinished": 1, "running": 1, "interrupted": 130}


def run(crawler: Crawler, opening: str | None) -> int:
    """Returns the exit status. Without an opening line, it speaks only of a failure."""
    result = asyncio.run(_watch(crawler, opening))
    if opening or result.outcome == "unfinished":
        say(*summary.closing(result, crawler.settings))
    return _EXIT_STATUS[result.outcome]


async def _watch(crawler: Crawler, opening: str | None) -> Summary:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, crawler.stop)
    gc.freeze()  # what is loaded by now stays, and need not be looked at again
    display = None
    if opening:
        display = asyncio.create_task(show_progress(crawler, opening))
    try:
        return await crawler.arun()
    finally:
        if display:
            display.cancel()
            await asyncio.wait([display])
