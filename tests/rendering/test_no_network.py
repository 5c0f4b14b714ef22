"""The browser reaches nothing by itself, not even the listeners that these tests open."""

import contextlib
import socket
import threading

import pytest

from crawler.render.chromium import browser, process
from tests.web import Reply, app, redirect, script

ADDRESS = "127.0.9.9"
WAYS = {
    "websocket": "new WebSocket('ws://HERE/')",
    "webrtc": """const peer = new RTCPeerConnection({iceServers: [{urls: "stun:HERE"}]});
        peer.createDataChannel(""); peer.setLocalDescription()""",
    "worker": "new Worker('/worker.js?HERE')",
    "shared worker": "new SharedWorker('/worker.js?HERE')",
    "frame": "document.body.append(Object.assign(document.createElement('iframe'), {src: 'http://HERE/'}))",
    "popup": "open('http://HERE/')",
    "prefetch": "document.head.insertAdjacentHTML('beforeend', '<link rel=prefetch href=http://HERE/>')",
    "redirect": "fetch('/away?HERE')",
}  # fmt: skip


def listen(listener, way, heard):
    with contextlib.suppress(OSError):
        while listener.type == socket.SOCK_STREAM:
            listener.accept()[0].close()
            heard.add(way)
        if listener.recv(100):
            heard.add(way)


def wake(listener):
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def reached(web, crawl, monkeypatch):
    """Crawls a page that tries every way out, and returns those whose listener heard something."""
    # The browser's own check would hide a leak to loopback.
    hiding = "LocalNetworkAccessChecks", "LocalNetworkAccessChecksWebSockets"
    monkeypatch.setattr(process, "DISABLED_FEATURES", (*process.DISABLED_FEATURES, *hiding))

    def reached(rounds):
        with contextlib.ExitStack() as stack:
            heard, code = set(), ""
            for way, attempt in WAYS.items():
                kind = socket.SOCK_DGRAM if way == "webrtc" else socket.SOCK_STREAM
                listener = stack.enter_context(socket.socket(type=kind))
                listener.bind((ADDRESS, 0))
                if kind == socket.SOCK_STREAM:
                    listener.listen()
                stack.callback(wake, listener)
                threading.Thread(target=listen, args=[listener, way, heard], daemon=True).start()
                code += attempt.replace("HERE", f"{ADDRESS}:{listener.getsockname()[1]}") + ";\n"

            def answer(hit):
                path, _, target = hit.path.partition("?")
                if path == "/away":
                    return redirect(f"http://{target}/")
                if path == "/worker.js":
                    return script(f"fetch('http://{target}/'); new WebSocket('ws://{target}/')")
                is_over = heard == set(WAYS) or int(target or 0) >= rounds
                return Reply("over" if is_over else "", latency=0.25)

            code += "for (let n = 0; !await get('/wait?' + n); n++); show('tried')"
            site = web.site({"/": app(code), "*": answer})
            front = crawl(site, per_host=8, scope="path", max_depth=0, timeout=100)["/"]
            assert "/wait?0" in site.paths and front.rendered
            return heard

    return reached


def test_nothing_escapes(reached):
    assert reached(rounds=6) == set()


def test_without_the_guards_every_way_leads_out(reached, monkeypatch):
    only_the_listeners = (
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {ADDRESS}, EXCLUDE 127.0.1.1"
    )
    monkeypatch.setattr(process, "NO_NETWORK", [only_the_listeners, "--disable-popup-blocking"])
    flags = [flag for flag in process._FLAGS if flag != "--block-new-web-contents"]
    monkeypatch.setattr(process, "_FLAGS", flags)
    on_event = browser.Browser._on_event

    def let_through(self, name, params, session):
        url = params.get("request", {}).get("url", "")
        if name == "Fetch.requestPaused" and (ADDRESS in url):
            return self._devtools.send("Fetch.continueRequest", requestId=params["requestId"])
        return on_event(self, name, params, session)

    monkeypatch.setattr(browser.Browser, "_on_event", let_through)
    assert reached(rounds=60) == set(WAYS)
