import psutil
import pytest

from crawler.workers import launch, spares


@pytest.fixture(autouse=True)
def _own_workers():
    """These tests change how workers start, so they neither take nor leave a spare one."""
    spares.stop_all()
    yield
    spares.stop_all()


@pytest.fixture
def started(monkeypatch):
    """The worker processes that have been started."""
    processes, start_worker = [], launch.start_worker

    def start_and_record(connection):
        process = start_worker(connection)
        processes.append(psutil.Process(process.pid))
        return process

    monkeypatch.setattr(launch, "start_worker", start_and_record)
    return processes
