import asyncio
import itertools

import pytest

from scheduler import Scheduler

pytestmark = pytest.mark.looptime(start=0)


async def nap(seconds):
    await asyncio.sleep(seconds)
    return 12 // seconds


async def test_results_come_in_order_or_as_they_are_ready():
    s = Scheduler(3)
    assert [r async for r in s.map(nap, [3, 1, 2])] == [4, 12, 6]
    assert [r async for r in s.map(nap, [3, 1, 2], ordered=False)] == [12, 6, 4]
    assert [r async for r in s.map(nap, [])] == []


async def test_endless_input_is_read_only_so_far_ahead(line):
    numbers = itertools.count()
    async with Scheduler(2) as s:
        async for n in s.map(line.job, numbers, read_ahead=5):
            await asyncio.sleep(1)
            if n == 9:
                break
    assert next(numbers) == 15


async def test_input_that_is_slow_to_come_holds_up_no_result(line):
    async def items():
        yield 1
        await asyncio.sleep(50)
        yield 2

    assert [line.now async for _ in Scheduler(5).map(nap, items())] == [1, 52]


async def test_leaving_early_cancels_what_was_started(line):
    async with Scheduler(3) as s:
        async for _ in s.map(nap, itertools.count(1)):
            break
    assert line.now == 1


async def test_an_error_cancels_the_rest_or_is_returned(line):
    async with Scheduler(3) as s:
        with pytest.raises(ZeroDivisionError):
            [r async for r in s.map(nap, [0, 50, 60])]
    assert line.now == 0
    first, second = [r async for r in s.map(nap, [0, 1], return_exceptions=True)]
    assert (type(first), second) == (ZeroDivisionError, 12)


async def test_an_error_in_the_input_comes_after_the_results_before_it():
    def items():
        yield 1
        raise KeyError

    results = []
    with pytest.raises(KeyError):
        async for result in Scheduler(3).map(nap, items()):
            results.append(result)
    assert results == [12]


async def test_keys_come_from_the_items(line):
    s = Scheduler(2, delay=10)
    items = [f"a{n}" for n in range(50)] + ["b0"]
    assert [r async for r in s.map(line.job, items, key=lambda item: item[0])] == items
    assert line.starts["b0"] == 0
