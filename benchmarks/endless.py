"""A web without end on every loopback address, served by a process of its own."""

import asyncio
import contextlib
import multiprocessing
import random
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.sharedctypes import Synchronized


def address(number: int) -> str:
    return f"127.{1 + number // 62_500}.{number // 250 % 250}.{1 + number % 250}"


@dataclass
class Endless:
    port: int
    first_request: Synchronized  # on the monotonic clock; set it to 0 to measure again
    last_request: Synchronized

    def seeds(self, hosts: int) -> str:
        return "".join(f"http://{address(n)}:{self.port}/\n" for n in range(hosts))


@contextlib.contextmanager
def endless(links: int, *, only_front_links: bool = False, hosts: int = 0) -> Iterator[Endless]:
    """Each page has so many new links, to random paths, and half to other `hosts` if it is set."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", 0))
    listener.listen(4096)
    web = Endless(listener.getsockname()[1], *(multiprocessing.Value("d", 0.0) for _ in range(2)))
    chance = random.Random(0)

    def link(number: int) -> str:
        is_outward = hosts and number % 2
        origin = f"http://{address(chance.randrange(hosts))}:{web.port}" if is_outward else ""
        return f'<a href="{origin}/articles/{chance.getrandbits(96):x}">a</a>'

    class Server(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self.transport = transport

        def data_received(self, request: bytes) -> None:
            web.last_request.value = time.monotonic()
            web.first_request.value = web.first_request.value or time.monotonic()
            path = request.split(b" ", 2)[1]
            count = 0 if path == b"/robots.txt" or (only_front_links and path != b"/") else links
            body = f"<title>page</title>{''.join(map(link, range(count)))}".encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
            self.transport.write(head % len(body) + body)

    async def serve() -> None:
        server = await asyncio.get_running_loop().create_server(Server, sock=listener, backlog=4096)
        await server.serve_forever()

    process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(serve()))
    with listener:
        process.start()
    try:
        yield web
    finally:
        process.kill()
        process.join()
