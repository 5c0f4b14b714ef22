"""Large pages and large results."""

import asyncio
import tracemalloc

import pytest

from crawler.models import Capture, ExtractOptions, digest_of
from crawler.parse.parsed import Document, Parsed
from crawler.workers.pool import Pool
from crawler.workers.process import WorkerProcess
from crawler.workers.tasks import Task, TaskResult
from tests.web import page, wait_until

URL = "http://127.0.0.1/"
CAPTURE = Capture(URL, 0, b"GET / HTTP/1.1", b"HTTP/1.1 200 OK", None)
MB = 1_000_000


def document(markup):
    return Document(URL, "text/html", None, markup.encode(), ExtractOptions())


@pytest.fixture
async def pool():
    pool = Pool()
    yield pool
    await pool.close()


async def test_a_result_past_its_limit_is_withheld_until_it_is_asked_for_again(pool):
    source = document(page(*range(500)))
    withheld = await pool.submit(Task(source, CAPTURE, result_limit=2000))
    assert withheld == TaskResult(Parsed(), digest_of(source.body), is_oversized=True)
    whole = await pool.submit(Task(source, CAPTURE))
    assert len(whole.parsed.links) == 500 and whole.warc and not whole.is_oversized


async def test_the_warc_records_do_not_count_towards_the_limit(pool):
    source = document(page("/a", body=" ".join(map(str, range(20_000)))))
    result = await pool.submit(Task(source, CAPTURE, result_limit=2000))
    assert len(result.warc) > 2000 and result.parsed.links == [f"{URL}a"]


async def test_a_large_body_is_sent_without_a_copy(pool):
    source = document(page("/a", body="tea " * 4 * MB))
    tracemalloc.start()
    try:
        result = await pool.submit(Task(source))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.digest == digest_of(source.body) and peak < 8 * MB


async def test_large_and_small_tasks_get_their_own_results(pool):
    sources = [document(page(*range(n), body="tea " * n * 5)) for n in (1, 60_000, 2, 70_000, 3)]
    results = await asyncio.gather(*(pool.submit(Task(source)) for source in sources))
    assert [len(result.parsed.links) for result in results] == [1, 60_000, 2, 70_000, 3]


async def test_the_tasks_of_one_turn_are_written_together(pool, monkeypatch):
    await pool.submit(Task(document(page())))
    writes, flush = [], WorkerProcess.flush
    monkeypatch.setattr(WorkerProcess, "flush", lambda process: writes.append(flush(process)))
    results = await asyncio.gather(*(pool.submit(Task(document(page(n)))) for n in range(5)))
    assert [result.parsed.links for result in results] == [[f"{URL}{n}"] for n in range(5)]
    assert len(writes) == 1


async def test_an_idle_worker_gives_back_the_memory_of_a_large_page(pool, started):
    await pool.submit(Task(document(page())))
    (worker,) = started
    at_first = worker.memory_info().rss
    await pool.submit(Task(document(page(body="<p><b>x</b>" * 400_000)), CAPTURE))
    wait_until(lambda: worker.memory_info().rss < at_first + 20 * MB, seconds=10)


async def test_no_extra_worker_starts_for_a_page_that_is_only_large(pool, started, monkeypatch):
    await pool.submit(Task(document(page())))
    monkeypatch.setattr(pool._supervisor, "size", 1)
    monkeypatch.setattr("crawler.workers.supervisor._STALL", 0.001)
    monkeypatch.setattr("crawler.workers.supervisor._STALL_PER_MIB", 60)
    large = document(page(body="<p>tea" * 400_000))
    await asyncio.gather(*(pool.submit(Task(large)) for _ in range(3)))
    assert len(started) == 1
