"""aiohttp and selectolax with nothing else: no robots.txt, no limit per host, nothing stored."""

import asyncio
import sys
from pathlib import Path
from urllib.parse import urljoin

import aiohttp
from selectolax.lexbor import LexborHTMLParser

SEEDS = tuple(Path(sys.argv[1]).read_text().split())


async def main():
    queue, seen = asyncio.Queue(), set(SEEDS)

    async def work(session):
        while url := await queue.get():
            async with session.get(url) as response:
                body = await response.read()
            if response.content_type == "text/html":
                anchors = LexborHTMLParser(body).css("a[href]")
                for href in {(a.attrs["href"] or "").partition("#")[0] for a in anchors}:
                    link = urljoin(url, href.strip().replace("\\", "/"))
                    if link not in seen and link.startswith(SEEDS):
                        seen.add(link)
                        queue.put_nowait(link)
            queue.task_done()

    for seed in SEEDS:
        queue.put_nowait(seed)
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as group:
        workers = [group.create_task(work(session)) for _ in range(int(sys.argv[2]))]
        await queue.join()
        for worker in workers:
            worker.cancel()


asyncio.run(main())
