"""What can be run: blocking functions, wrapped ones, and in whose context."""

import asyncio
import contextvars
import inspect
import threading

import pytest

from scheduler import Scheduler

user = contextvars.ContextVar("user", default="nobody")


async def test_more_threads_run_at_once_than_the_default_executor_has():
    everyone = threading.Barrier(100)
    s = Scheduler(100)
    places = await asyncio.gather(*(s.submit(everyone.wait, 60) for _ in range(100)))
    assert sorted(places) == list(range(100))


@pytest.mark.parametrize("how", ["cancel", "timeout"])
async def test_a_thread_keeps_its_slot_until_it_has_ended(how):
    began, may_end = threading.Event(), threading.Event()
    s = Scheduler(1)
    job = s.submit(
        lambda: began.set() or may_end.wait(), timeout=0.01 if how == "timeout" else None
    )
    after = s.submit(may_end.is_set)
    await asyncio.to_thread(began.wait)
    if how == "cancel":
        job.cancel()
    with pytest.raises(asyncio.CancelledError if how == "cancel" else TimeoutError):
        await job
    await asyncio.sleep(0.02)
    assert (s.stats().running, s.stats().waiting) == (1, 1)
    may_end.set()
    assert await after


async def test_a_blocking_function_may_raise_anything():
    s = Scheduler(1)
    with pytest.raises(ZeroDivisionError):
        await s.submit(divmod, 1, 0)
    with pytest.raises(RuntimeError, match="StopIteration"):
        await s.submit(next, iter([]))


async def test_an_awaitable_that_a_plain_callable_returns_is_awaited():
    assert await Scheduler().submit(lambda: asyncio.sleep(0, "done")) == "done"


async def test_each_job_has_its_submitters_context_and_keeps_its_changes_to_itself():
    async def job():
        before = user.get()
        user.set(before.upper())
        await asyncio.sleep(0)
        return before, user.get()

    s, jobs = Scheduler(1), []
    for name in ("ann", "bob"):
        user.set(name)
        jobs += [s.submit(job), s.submit(user.get)]
    assert await asyncio.gather(*jobs) == [("ann", "ANN"), "ann", ("bob", "BOB"), "bob"]


@pytest.mark.looptime(start=0)
async def test_asyncio_timeout_works_inside_a_job():
    async def patient():
        try:
            async with asyncio.timeout(1):
                await asyncio.sleep(9)
        except TimeoutError:
            return "gave up"

    s = Scheduler(1)
    assert await asyncio.gather(s.submit(patient), s.submit(patient)) == ["gave up"] * 2


@pytest.mark.looptime(start=0)
async def test_wrap_keeps_the_signature_and_works_on_methods(line):
    s = Scheduler(per_key=1)

    class Client:
        @s.wrap(key=lambda self, host, **_: host)
        async def get(self, host: str, *, key: int = 0) -> str:
            """Docs."""
            return await line.job(f"{host}{key}", 1)

    client = Client()
    await asyncio.gather(client.get("a"), client.get("a", key=1), client.get("b"))
    assert line.starts == {"a0": 0, "b0": 0, "a1": 1}
    assert str(inspect.signature(client.get)) == "(host: str, *, key: int = 0) -> str"
    assert client.get.__doc__ == "Docs."


async def test_wrap_runs_a_blocking_function_in_a_thread():
    assert await Scheduler(1).wrap(threading.get_ident)() != threading.get_ident()


async def test_jobs_that_never_wait_leave_the_loop_room_for_others():
    async def nothing():
        pass

    async with Scheduler(1) as s:
        for _ in range(5000):
            s.submit(nothing)
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        assert s.stats().waiting > 4000
