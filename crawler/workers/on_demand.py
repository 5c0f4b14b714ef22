"""One worker for callers that block until it answers, such as `Page.markdown`.

It starts on first use and serves the whole program, one task at a time. It needs neither an event
loop nor a thread, so it also works outside a crawl.
"""

import atexit
import os
import signal
import threading

from crawler.errors import CrawlError
from crawler.parse.parsed import Document, Parsed
from crawler.workers import launch, logs, memory
from crawler.workers.tasks import LENGTH, Task, decode_result, frame_without_body, overrun_detail


class _Worker:
    def __init__(self) -> None:
        self.process, self.socket = launch.new_worker()
        self.is_ready = False

    def ask(self, task: Task) -> bytearray:
        """Raises ConnectionError if the worker dies."""
        if not self.is_ready:
            self._receive(task.document)
            self.is_ready = True
        self.socket.settimeout(None)
        self.socket.sendall(frame_without_body(task))
        self.socket.sendall(task.document.body)
        return self._receive(task.document)

    def kill(self) -> int:
        self.process.kill()
        self.socket.close()
        return self.process.wait()

    def _receive(self, document: Document) -> bytearray:
        self.socket.settimeout(memory.CHECK_INTERVAL)
        (length,) = LENGTH.unpack(self._read(LENGTH.size, document))
        return self._read(length, document)

    def _read(self, length: int, document: Document) -> bytearray:
        data = bytearray(length)
        unfilled = memoryview(data)
        while unfilled:
            try:
                count = self.socket.recv_into(unfilled)
            except TimeoutError:
                memory.kill_if_over_limit(self.process, document)
                continue
            if count == 0:
                raise ConnectionResetError
            unfilled = unfilled[count:]
        return data


class _SharedWorker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: _Worker | None = None

    def parse(self, task: Task) -> Parsed:
        with self._lock:
            answer = self._ask(task)
            # Any end but the time limit may have come from outside, so there is a second try.
            if isinstance(answer, int) and answer != -signal.SIGPROF:
                answer = self._ask(task)
        if isinstance(answer, int):
            return Parsed(error="parse-limit", detail=overrun_detail(answer))
        result = decode_result(answer)
        logs.replay(result.logs)
        return result.parsed

    def stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.kill()

    def forget_after_fork(self) -> None:
        """The worker is the parent's, and so is any thread that held the lock."""
        self._lock = threading.Lock()
        worker, self._worker = self._worker, None
        if worker:
            worker.socket.close()
            worker.process.returncode = 0  # or Popen would warn that it is still running

    def _ask(self, task: Task) -> bytearray | int:
        """The encoded result, or the exit status of a worker that died."""
        if self._worker is None:
            self._worker = _Worker()
        worker = self._worker
        try:
            return worker.ask(task)
        except ConnectionError:
            self._worker = None
            exit_status = worker.kill()
            if not worker.is_ready:
                raise CrawlError(
                    f"a parse worker failed to run (exit status {exit_status})"
                ) from None
            return exit_status
        except BaseException:  # as after Ctrl-C: the next task must not get this one's result
            self.stop()
            raise


_shared = _SharedWorker()
atexit.register(_shared.stop)
os.register_at_fork(after_in_child=_shared.forget_after_fork)


def parse(task: Task) -> Parsed:
    """Past a limit, the result has the error `parse-limit`."""
    return _shared.parse(task)
