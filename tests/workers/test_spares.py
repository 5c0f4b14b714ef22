"""Workers outlast a run, and serve the program's next one."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from crawler.workers import spares
from crawler.workers.pool import Pool
from crawler.workers.process import WorkerProcess
from crawler.workers.tasks import Task
from tests.web import page, wait_until
from tests.workers.test_failures import is_alive
from tests.workers.test_on_demand import PROGRAM, html_page, output_of
from tests.workers.test_pool import document

CRAWL = """
from crawler import Crawler

def title():
    (page,) = Crawler({!r}, robots=False)
    return page.title
"""


def test_one_worker_serves_each_crawl_and_markdown_in_turn(web, crawl, started):
    site = web.site({"/": page(title="Tea", body="<b>Tea</b>")})
    for _ in range(3):
        assert crawl(site)["/"].markdown == "**Tea**"
    assert len(started) == 1


def test_crawls_on_several_threads_get_their_own_pages_and_leave_two_workers(web, crawl, started):
    together = threading.Barrier(4)

    def title_of(number):
        def answer(hit):
            together.wait(60)
            return page(title=number)

        return crawl(web.site({"/": answer}, address=f"127.0.2.{number}"), robots=False)["/"].title

    with ThreadPoolExecutor(4) as threads:
        for _ in range(2):
            assert list(threads.map(title_of, range(1, 5))) == list("1234")
    assert len(started) == 6 and sum(worker.is_running() for worker in started) == 2


async def test_a_worker_that_is_left_in_the_middle_of_a_task_is_not_kept(started):
    pool = Pool()
    await pool.submit(Task(document(page())))
    pool.submit(Task(document(page(title="old"))))
    await asyncio.sleep(0)  # in which it is sent
    await pool.close()
    assert not started[0].is_running()
    assert html_page("<p>new").markdown == "new"


def test_spares_that_were_killed_cost_no_page(web, crawl, started):
    spares.keep(WorkerProcess())
    spares.keep(WorkerProcess())
    for worker in started:
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    assert crawl(web.site({"/": page(title="Tea")}))["/"].title == "Tea"


def test_a_fork_crawls_with_its_own_worker_and_leaves_the_spare_alone(web):
    crawl = CRAWL.format(web.site({"/": page(title="Tea")}).url())
    assert output_of(f"""{crawl}
title()
before = workers()
if os.fork() == 0:
    print(title(), len(workers()))
    raise SystemExit
os.wait()
print(title(), len(before), workers() == before)
""") == ["Tea 1", "Tea 1 True"]


def test_a_spare_ends_with_a_program_that_is_killed(web):
    program = CRAWL.format(web.site({"/": page(title="Tea")}).url()) + "input(title() + '\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    wait_until(lambda: not is_alive(worker), seconds=20)


def test_an_exit_handler_that_parses_leaves_no_worker():
    program = f"""
import atexit
atexit.register(lambda: print(markdown("<p>last"), workers()))
{PROGRAM}"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "last []\n"
