"""Saves a host's pending results once it is done, unless they are held."""

import asyncio

from crawler.engine.committer import Committer
from crawler.engine.control import OutputQueue
from crawler.frontier.database import chunks
from crawler.frontier.history import holding, pending
from crawler.frontier.store import Store

_AT_ONCE = 20  # bodies in memory


async def settle(host: str, store: Store, committer: Committer, output: OutputQueue) -> None:
    frontier = store.frontier
    for row_ids in chunks(await store.call(holding.judge, frontier, host), _AT_ONCE):
        results = await store.call(pending.read, frontier.db, row_ids)
        for result in results:
            result.is_judged = True
        batches = await asyncio.gather(*map(committer.commit, results))
        saved = {row_id: page for batch in batches for row_id, page in batch.pages.items()}
        for result in results:
            if output.is_read and (page := saved.get(result.request.id)):
                await output.deliver_judged(page, result, frontier.files)
