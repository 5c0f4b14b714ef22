"""A request that a page has made. It waits in the browser until it is answered."""

import base64
import re

from crawler.models import Reply
from crawler.render.chromium.devtools import DevTools, Message

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# The body is decoded and is to be shown, and the others would have the browser use the network.
_WITHHELD = (
    "content-encoding", "content-length", "transfer-encoding", "content-disposition", "alt-svc",
    "nel", "report-to", "reporting-endpoints", "speculation-rules", "www-authenticate",
)  # fmt: skip


class BrowserRequest:
    def __init__(self, devtools: DevTools, paused: Message) -> None:
        self._devtools, self._id = devtools, paused["requestId"]
        request = paused["request"]
        self.frame: str = paused["frameId"]
        self.type: str = paused["resourceType"]  # such as Script, XHR or Image
        self.method: str = request["method"]
        self.url: str = request["url"] + request.get("urlFragment", "")
        self.headers: dict[str, str] = {k.lower(): v for k, v in request["headers"].items()}
        parts = (part.get("bytes", "") for part in request.get("postDataEntries", ()))
        self.body = b"".join(map(base64.b64decode, parts))
        self._is_answered = False

    async def answer(self, reply: Reply) -> None:
        headers = [
            {"name": name, "value": _CONTROLS.sub(" ", value)}
            for name, values in reply.headers.items()
            if name not in _WITHHELD and _HEADER_NAME.fullmatch(name)
            for value in values.split("\n")
        ]
        if reply.media_type and "content-type" not in reply.headers:
            headers.append({"name": "content-type", "value": reply.media_type})
        await self._devtools.call(
            "Fetch.fulfillRequest",
            requestId=self._id,
            responseCode=reply.status,
            responsePhrase="-",  # the browser knows none for an unusual status
            responseHeaders=headers,
            body=base64.b64encode(reply.body or b"").decode(),
        )
        self._is_answered = True

    def fail(self, reason: str = "BlockedByClient") -> None:
        """Unless it has been answered."""
        if not self._is_answered:
            self._is_answered = True
            self._devtools.send("Fetch.failRequest", requestId=self._id, errorReason=reason)
