"""Crawlee's quickest parser, with its queue in memory and at full concurrency from the start."""

import asyncio
import json
import logging
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient

SEEDS = Path(sys.argv[1]).read_text().split()
SITES = {urlsplit(seed).netloc for seed in SEEDS}


async def main(output):
    limit, seen = int(sys.argv[2]), set(SEEDS)
    crawler = ParselCrawler(
        concurrency_settings=ConcurrencySettings(limit, limit, desired_concurrency=limit),
        storage_client=MemoryStorageClient(),
        respect_robots_txt_file=True,
        use_session_pool=False,
        configure_logging=False,
        max_request_retries=0,
    )

    @crawler.router.default_handler
    async def handle(context):
        url, page = context.request.url, context.selector
        if page.type != "html":
            return
        hrefs = dict.fromkeys(href.partition("#")[0] for href in page.xpath("//a/@href").getall())
        links = [urljoin(url, href.strip().replace("\\", "/")) for href in hrefs]
        title = page.xpath("//title/text()").get()
        print(json.dumps({"url": url, "title": title, "links": links}), file=output)
        new = {link for link in links if link not in seen and urlsplit(link).netloc in SITES}
        seen.update(new)
        await context.add_requests([Request.from_url(link, unique_key=link) for link in new])

    await crawler.run(SEEDS)


logging.disable()
with open("pages.jsonl", "w") as file:
    asyncio.run(main(file))
