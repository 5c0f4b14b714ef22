"""A real PostgreSQL server in a temporary folder."""

import contextlib
import os
import queue
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

PASSWORD = "t0p-s3cret"


def find_programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).resolve().parent for path in reversed(found) if path), None)


class Server:
    def __init__(self, programs, *options):
        self._programs, self._options = programs, options
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder = Path(tempfile.mkdtemp())
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://crawler:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._call("initdb", "-Ddata", "-Ucrawler", "-Ascram-sha-256", "--pwfile=password", "-N")
        self.start()

    def start(self):
        options = " ".join([f"-p {self.port} -h 127.0.0.1 -k {self._folder}", *self._options])
        self._call("pg_ctl", "start", "-Ddata", "-llog", "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "-Ddata", "-mimmediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _call(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


class Cable:
    """A way to the server that takes time and can go silent, as a network does."""

    def __init__(self, server_port, round_trip=0):
        self._server_port, self._delay = server_port, round_trip / 2
        self.is_whole = threading.Event()
        self.is_whole.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[server_port], daemon=True).start()

    def reroute(self, url):
        return url.replace(f":{self._server_port}/", f":{self.port}/")

    def close(self):
        self.is_whole.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, server_port):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", server_port))
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        on_the_way = queue.SimpleQueue()
        threading.Thread(target=self._deliver, args=[on_the_way, sink], daemon=True).start()
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                on_the_way.put((time.monotonic() + self._delay, data))
        on_the_way.put(None)

    def _deliver(self, on_the_way, sink):
        with contextlib.suppress(OSError), sink:
            for due, data in iter(on_the_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                self.is_whole.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
