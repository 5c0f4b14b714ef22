"""Live progress: a table on a terminal, and elsewhere a plain line now and then."""

from __future__ import annotations

import asyncio
import sys
import time
from collections import deque
from collections.abc import AsyncIterator

from crawler.cli.terminal import say, say_with_time
from crawler.crawl import Crawler
from crawler.models import Progress
from crawler.reports.plain import count

_REDRAW = 0.5
_PLAIN_LINE_EVERY = 10.0
_WHILE_READING_SEEDS = 2.0
_RATE_WINDOW = 10.0


async def show_progress(crawler: Crawler, opening: str) -> None:
    try:
        while not crawler.progress():  # until then the run may yet be refused, in one line
            await asyncio.sleep(0.01)
    finally:
        if crawler.progress():
            say(opening)
    if sys.stderr.isatty():
        await _show_table(crawler)
    async for line, progress in _readings(crawler, _PLAIN_LINE_EVERY):
        if progress.busiest:
            busiest = progress.busiest[0]
            line += f"; {busiest.host} waits for {busiest.waits_for}"
        say_with_time(line)


async def _show_table(crawler: Crawler) -> None:
    from rich.console import Console, Group  # slow to load, and only a terminal needs it
    from rich.live import Live
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Live(console=console, auto_refresh=False, transient=True) as live:
        async for line, progress in _readings(crawler, _REDRAW):
            table = Table(
                Column("host", no_wrap=True, max_width=32),
                Column("waiting", justify="right"),
                Column("in flight", justify="right"),
                "waits for",
                box=None,
                header_style="dim",
                pad_edge=False,
            )
            for host in progress.busiest:
                table.add_row(host.host, f"{host.waiting:,}", str(host.in_flight), host.waits_for)
            live.update(Group(Text(line, style="bold"), table), refresh=True)


async def _readings(crawler: Crawler, every: float) -> AsyncIterator[tuple[str, Progress]]:
    history: deque[tuple[float, int]] = deque()
    pause = 0.1
    while True:
        await asyncio.sleep(pause)
        progress = crawler.progress()
        if not progress:
            continue
        pause = min(every, _WHILE_READING_SEEDS) if progress.seeds_read else every
        history.append((time.monotonic(), progress.finished_now))
        while len(history) > 2 and history[-1][0] - history[0][0] > _RATE_WINDOW:
            history.popleft()
        if len(history) > 1:
            rate = (history[-1][1] - history[0][1]) / (history[-1][0] - history[0][0])
            line = (
                f"{progress.pages:,} done, {progress.waiting:,} waiting, "
                f"{rate:,.1f} pages/s, {count(progress.errors, 'error')}"
            )
            if progress.seeds_read:
                line += f", {progress.seeds_read:,} seeds read so far"
            yield line, progress
