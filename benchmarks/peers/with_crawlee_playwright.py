"""Crawlee's PlaywrightCrawler, with its queue in memory and at full concurrency from the start.

Arguments: the browser's path, how many pages to open at once, and the seed.
"""

import asyncio
import json
import logging
import os
import sys
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

from crawlee import ConcurrencySettings
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

BROWSER, LIMIT, SEED = sys.argv[1], int(sys.argv[2]), sys.argv[3]
# The rule covers addresses as well as names, so the browser can reach only the seed's host.
ONLY_THE_SEED = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {urlsplit(SEED).hostname}"


async def main(output: TextIO) -> None:
    crawler = PlaywrightCrawler(
        browser_launch_options={
            "executable_path": BROWSER,
            "chromium_sandbox": os.geteuid() != 0,  # Chromium has no sandbox for root
            "args": [ONLY_THE_SEED, "--no-proxy-server"],
        },
        fingerprint_generator=None,
        concurrency_settings=ConcurrencySettings(LIMIT, LIMIT, desired_concurrency=LIMIT),
        storage_client=MemoryStorageClient(),
        respect_robots_txt_file=True,
        use_session_pool=False,
        configure_logging=False,
        max_request_retries=0,
    )

    @crawler.router.default_handler
    async def handle(context: PlaywrightCrawlingContext) -> None:
        # Waiting for a known element is its best case: "networkidle" adds 0.5 s to each page.
        text = await context.page.inner_text("main")
        print(json.dumps({"url": context.request.url, "text": text}), file=output)
        await context.enqueue_links()

    await crawler.run([SEED])


logging.disable(logging.WARNING)
Path("out").mkdir()
with open("out/pages.jsonl", "w") as file:
    asyncio.run(main(file))
