"""Drives Chromium as a person would: with the mouse and the keyboard, reading what is shown.

The browser has no network, so it opens files only. Nothing here sleeps and hopes: each step
waits for what it needs to be on the page.
"""

import asyncio
import base64
import json
import time
from pathlib import Path

from crawler.render.chromium.devtools import CallError, DevTools
from crawler.render.chromium.process import Process

PATIENCE = 60  # seconds
_KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowDown": 40}


class Chromium:
    """One tab. An element is named by a CSS selector and, if need be, a part of its text."""

    def __init__(self, program):
        self.errors = []  # of the page's scripts, and what its security policy refused
        self._downloads = []
        self._loop = asyncio.new_event_loop()
        self._process = Process(program, "test", sandbox=False)
        self._session = None
        self._devtools = self._loop.run_until_complete(self._connect())
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self._process.kill()
        self._devtools.receiver.cancel()
        self._loop.run_until_complete(asyncio.wait([self._devtools.receiver]))
        self._loop.close()

    def call(self, method, **params):
        session = None if method.startswith(("Browser.", "Target.")) else self._session
        call = self._devtools.call(method, session, **params)
        return self._loop.run_until_complete(asyncio.wait_for(call, PATIENCE))

    def open(self, path, fragment="", *, width=1200, height=800, scheme="light"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        for url in ("about:blank", Path(path).resolve().as_uri() + fragment):
            self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def value(self, expression):
        found = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                if found := self.value(expression):
                    return found
            except CallError:  # the page was being replaced
                if self._devtools.receiver.done():
                    raise
            assert not self.errors, self.errors
            assert time.monotonic() < deadline, f"never true: {expression}\n{self.texts('body')}"
            time.sleep(0.01)

    def see(self, selector, text=""):
        """Waits for the element, and returns its text."""
        return self.wait_for(f"{_element(selector, text)}?.innerText")

    def texts(self, selector):
        return self.value(f"{_elements(selector)}.map(each => each.innerText)")

    def click(self, selector, text=""):
        element = _element(selector, text)
        self.wait_for(f"Boolean({element})")
        x, y = self.value(f"""(element => {{
            element.scrollIntoView({{block: "center"}});
            const box = element.getClientRects()[0];
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})({element})""")
        self._settle()
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self._settle()

    def press(self, key):
        event = {"key": key, "code": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def tab_to(self, selector, text=""):
        element = _element(selector, text)
        self.wait_for(f"Boolean({element})")
        for _ in range(200):
            self.press("Tab")
            if self.value(f"document.activeElement === {element}"):
                return
        raise AssertionError(f"Tab does not reach {selector} {text}")

    def choose(self, selector, text):
        """In a <select>, with the arrow key."""
        self.value(f"{_element(selector, '')}.focus()")
        for _ in range(50):
            if text in self.value("document.activeElement.selectedOptions[0].text"):
                return
            self.press("ArrowDown")
        raise AssertionError(f"{selector} has no option {text}")

    def back(self):
        self.value("""new Promise(resolve => {
            addEventListener("popstate", () => resolve(), {once: true});
            history.back();
        })""")

    def download(self, selector, text=""):
        """Clicks, and returns the content of the file."""
        folder = Path("downloads").resolve()
        self.call(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(folder),
            eventsEnabled=True,
        )
        self.click(selector, text)
        deadline = time.monotonic() + PATIENCE
        while not self._downloads:
            assert time.monotonic() < deadline, "nothing was downloaded"
            self._loop.run_until_complete(asyncio.sleep(0.01))
        return (folder / self._downloads.pop()).read_bytes()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _load(self, method, **params):
        self.value("window.isOld = true")
        self.call(method, **params)
        self.wait_for("!window.isOld && document.readyState === 'complete'")

    def _settle(self):
        """Two frames, so that a scroll is drawn and the events of a click have run."""
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    async def _connect(self):
        streams = await asyncio.open_connection(sock=self._process.socket, limit=2**28)
        return DevTools(*streams, self._on_event)

    def _on_event(self, name, params, session):
        if name == "Runtime.exceptionThrown":
            self.errors.append(params["exceptionDetails"])
        elif name == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.errors.append(params["entry"]["text"])
        elif name == "Browser.downloadProgress" and params["state"] == "completed":
            self._downloads.append(params["guid"])


def _elements(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


def _element(selector, text):
    is_it = f"each.checkVisibility() && each.innerText.includes({json.dumps(text)})"
    return f"{_elements(selector)}.find(each => {is_it})"
