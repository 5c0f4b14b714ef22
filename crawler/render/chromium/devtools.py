"""Chromium's DevTools protocol: JSON messages on a socket, each ended by a zero byte."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from itertools import count
from typing import Any

Message = dict[str, Any]


class CallError(Exception):
    """The browser refused a call, or has gone."""


class DevTools:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        on_event: Callable[[str, Message, str | None], None],
    ) -> None:
        """`on_event` gets an event's name, its parameters and its tab's session."""
        self._reader, self._writer, self._on_event = reader, writer, on_event
        self._ids = count(1)
        self._calls: dict[int, asyncio.Future[Message]] = {}
        self.receiver = asyncio.create_task(self._receive())  # it ends when the browser has gone

    async def call(self, method: str, session: str | None = None, **params: Any) -> Message:
        if self.receiver.done():
            raise CallError("the browser has gone")
        number = self.send(method, session, **params)
        self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._calls[number]
        finally:
            del self._calls[number]

    def send(self, method: str, session: str | None = None, **params: Any) -> int:
        """A call whose result is not waited for."""
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\0")
        return number

    async def _receive(self) -> None:
        try:
            with contextlib.suppress(EOFError, asyncio.LimitOverrunError, ConnectionError):
                while True:
                    data = await self._reader.readuntil(b"\0")
                    self._dispatch(json.loads(data[:-1].decode(errors="replace")))
        finally:
            self._writer.transport.abort()
            for call in self._calls.values():
                if not call.done():
                    call.set_exception(CallError("the browser has gone"))

    def _dispatch(self, message: Message) -> None:
        if "id" not in message:
            self._on_event(message["method"], message.get("params", {}), message.get("sessionId"))
        elif (call := self._calls.get(message["id"])) and not call.done():
            if "error" in message:
                call.set_exception(CallError(message["error"]["message"]))
            else:
                call.set_result(message["result"])
