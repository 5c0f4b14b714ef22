"""The file that all of a user's crawls share."""

import os
from types import SimpleNamespace

from crawler.machine import folder, table


def test_a_process_that_is_stopped_with_the_lock_is_waited_for_only_once(monkeypatch):
    pauses = []
    monkeypatch.setattr(table, "time", SimpleNamespace(sleep=pauses.append))
    own, stopped = table.Table(), folder.open_private(folder.path_of("pace"), create=True)

    def seconds_waited(crawl_delay):
        pauses.clear()
        own.change("a.test", lambda entry: entry._replace(crawl_delay=crawl_delay))
        assert own.read("a.test").crawl_delay == crawl_delay
        return round(sum(pauses), 3)

    for _ in range(2):  # it goes on, and is stopped again
        assert folder.try_lock(stopped)
        assert [seconds_waited(n) for n in (1, 2, 3)] == [0.1, 0, 0]
        folder.unlock(stopped)
        assert seconds_waited(4) == 0
    own.close()
    os.close(stopped)
