"""A worker as its parent sees it: a process, and a socket that never blocks."""

import socket
from collections import deque

from crawler import limits
from crawler.workers import launch
from crawler.workers.tasks import LENGTH, Task, frame_without_body

_SOCKET_BUFFER = 4 * limits.MIB
_READ_SIZE = 256 * 1024


class WorkerProcess:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            for end in (self.socket, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
            self.socket.setblocking(False)
            theirs.setblocking(True)  # whatever the program's default timeout is
            self.popen = launch.start_worker(theirs)
        self.is_ready = False
        self.unsent: deque[memoryview] = deque()
        self._received = bytearray()

    def add(self, task: Task) -> None:
        """For the next `flush`."""
        self.unsent += memoryview(frame_without_body(task)), memoryview(task.document.body)

    def flush(self) -> None:
        """Sends what the socket has room for."""
        try:
            count = self.socket.sendmsg(self.unsent)
        except (BlockingIOError, ConnectionError):  # `receive` reports the worker's death
            return
        while self.unsent and count >= len(self.unsent[0]):
            count -= len(self.unsent.popleft())
        if count:
            self.unsent[0] = self.unsent[0][count:]

    def receive(self) -> list[memoryview]:
        """The results that are now whole. Raises ConnectionError if the worker has died."""
        data = self.socket.recv(_READ_SIZE)
        if not data:
            raise ConnectionResetError
        self._received += data
        results = []
        while len(self._received) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            if self.is_ready:
                results.append(memoryview(self._received)[LENGTH.size : end])
            self._received = self._received[end:]
            self.is_ready = True  # which is all that its first message says
        return results

    def kill(self) -> int:
        """Returns the exit status."""
        self.popen.kill()
        self.socket.close()
        return self.popen.wait()
