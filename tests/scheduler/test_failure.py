"""Failures, cancellation and wrong arguments."""

import asyncio
import gc
import subprocess
import sys
import textwrap
import threading

import pytest

from scheduler import Scheduler

pytestmark = pytest.mark.looptime(start=0)


async def fail():
    raise KeyError("boom")


@pytest.fixture
async def reported():
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, c: errors.append(c["exception"]))
    return errors


async def test_a_failure_reaches_its_caller_alone_and_frees_the_slot(line):
    s = Scheduler(1)
    bad, good = s.submit(fail), s.submit(line.job, "good")
    assert await good == "good"
    with pytest.raises(KeyError):
        await bad


async def test_a_failure_that_nobody_awaits_is_reported_at_once(reported):
    gc.disable()
    try:
        async with Scheduler(1) as s:
            s.submit(fail)
        await asyncio.sleep(0)
    finally:
        gc.enable()
    assert [type(error) for error in reported] == [KeyError]


async def test_a_failure_during_cancellation_is_reported(reported):
    async def fails_to_clean_up():
        try:
            await asyncio.sleep(9)
        finally:
            await fail()

    async with Scheduler() as s:
        job = s.submit(fails_to_clean_up)
        await asyncio.sleep(1)
        job.cancel()
    assert [type(error) for error in reported] == [KeyError]


async def test_cancelling_while_waiting_granted_or_running(line):
    async with Scheduler(1, delay=1) as s:
        granted, running, waiting, _ = (s.submit(line.job, name, 9) for name in "grwl")
        granted.cancel()
        waiting.cancel()
        await asyncio.sleep(2)
        running.cancel()
    assert line.starts == {"r": 0, "l": 2}
    assert line.cancelled == ["r"]


async def test_a_cancelled_job_keeps_its_slot_while_it_cleans_up(line):
    async def slow_to_leave():
        try:
            await asyncio.sleep(99)
        finally:
            await asyncio.sleep(3)

    async with Scheduler(1) as s:
        job = s.submit(slow_to_leave)
        s.submit(line.job, "next")
        await asyncio.sleep(1)
        job.cancel()
    assert line.starts == {"next": 4}


async def test_a_job_that_cancels_itself_does_not_harm_the_next(line):
    async def quits():
        first.cancel()

    s = Scheduler(1)
    first, second = s.submit(quits), s.submit(line.job, "next", 1)
    assert await second == "next"


async def test_a_failing_block_cancels_all_work(line):
    async def holder(name):
        async with s.slot():
            await line.job(name, 9)

    async def resubmits():
        try:
            await asyncio.sleep(9)
        finally:
            s.submit(line.job, "too late")

    with pytest.raises(KeyError):
        async with Scheduler(3) as s:
            s.submit(line.job, "running", 9)
            s.submit(resubmits)
            tasks = [asyncio.create_task(holder(name)) for name in ("holding", "waiting")]
            await asyncio.sleep(1)
            queued = s.submit(line.job, "queued")
            await fail()
    assert sorted(line.starts) == sorted(line.cancelled) == ["holding", "running"]
    assert queued.cancelled() and all(task.cancelled() for task in tasks)
    assert (line.now, s.stats().running, s.stats().waiting) == (1, 0, 0)


async def test_a_slot_granted_as_its_waiter_is_cancelled_is_passed_on(line):
    s = Scheduler(1)

    async def wait():
        async with s.slot():
            pytest.fail("it was cancelled")

    async with s.slot():
        waiter = asyncio.create_task(wait())
        await asyncio.sleep(1)
        after = s.submit(line.job, "after")
    waiter.cancel()
    assert await after == "after"


@pytest.mark.parametrize("pause", ["", "await asyncio.sleep(0.01)"])
def test_a_program_that_ends_with_work_left_exits_quietly(pause):
    program = f"""
        import asyncio
        from scheduler import Scheduler
        s = Scheduler(2)
        async def main():
            for _ in range(9):
                s.submit(asyncio.sleep, 60)
            {pause}
        async def again():
            print(await s.submit(asyncio.sleep, 0, "reused"), s.stats().waiting)
        asyncio.run(main())
        asyncio.run(again())
    """
    command = [sys.executable, "-X", "dev", "-c", textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert done.stdout == "reused 0\n"
    assert "Warning" not in done.stderr and "destroyed" not in done.stderr


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (lambda s: Scheduler(0), ValueError, "at least 1"),
        (lambda s: Scheduler(2.5), TypeError, "whole number"),
        (lambda s: Scheduler(per_key=0), ValueError, "per_key"),
        (lambda s: Scheduler(delay=-1), ValueError, "0 or more"),
        (lambda s: Scheduler(delay=float("nan")), ValueError, "finite"),
        (lambda s: setattr(s, "limit", 0), ValueError, "at least 1"),
        (lambda s: s.configure("a", delay="1"), TypeError, "seconds"),
        (lambda s: s.pause("a", -1), ValueError, "seconds"),
        (lambda s: s.submit(fail()), TypeError, r"not fail\(...\)"),
        (lambda s: s.submit(42), TypeError, "pass a function"),
        (lambda s: s.submit(fail, priority=float("nan")), ValueError, "priority"),
        (lambda s: s.submit(fail, timeout=-1), ValueError, "timeout"),
        (lambda s: s.submit(fail, key=[]), TypeError, "unhashable"),
        (lambda s: s.wrap(fail()), TypeError, "pass the function"),
        (lambda s: s.map(fail, 3), TypeError, "iterable"),
        (lambda s: s.started(), RuntimeError, "manual_start"),
    ],
)
async def test_a_wrong_argument_raises_at_once(call, error, advice):
    s = Scheduler(1)
    with pytest.raises(error, match=advice):
        call(s)
    assert s.stats().waiting == s.stats().running == 0


def test_a_closing_loop_lets_a_job_clean_up_and_even_submit():
    s, steps = Scheduler(2), []

    async def job():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            steps.append(await s.submit(asyncio.sleep, 0, "cleaned up"))

    async def main():
        s.submit(job)
        await asyncio.sleep(0.01)

    for _ in range(10):
        asyncio.run(main())
    assert steps == ["cleaned up"] * 10


def test_a_thread_that_outlives_its_loop_keeps_its_slot_on_the_next():
    s, may_end = Scheduler(1), threading.Event()

    async def give_up():
        with pytest.raises(TimeoutError):
            await s.submit(may_end.wait, timeout=0.01)

    async def go_on():
        job = s.submit(may_end.is_set)
        await asyncio.sleep(0.02)
        may_end.set()
        return await job

    asyncio.run(give_up())
    assert asyncio.run(go_on())
