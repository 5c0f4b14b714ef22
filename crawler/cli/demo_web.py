"""Made-up sites: a quick one, a slow one, one that sets a Crawl-delay, and a JavaScript app."""

import contextlib
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SHELL = """<!doctype html><html lang="en"><div id="app"></div><script type="module">
const reply = await fetch("/api" + location.pathname);
document.getElementById("app").innerHTML = await reply.text();
</script>"""


@dataclass(frozen=True)
class Site:
    name: str
    sections: dict[str, int]  # with their numbers of pages
    latency: float
    robots: str = ""
    is_app: bool = False  # its pages are empty, and their script fetches the content

    def answer(self, path: str) -> tuple[int, str]:
        """A status, and the body or, for a redirect, where to."""
        if path == "/robots.txt":
            return 200, f"User-agent: *\nDisallow: /staff/\n{self.robots}"
        if self.is_app and not path.startswith("/api/"):
            return 200, _SHELL
        path = path.removeprefix("/api")
        section, _, item = path.strip("/").partition("/")
        if path == "/old-home":
            return 301, "/"
        if path == "/":
            return 200, self._page(self.name, [f"/{name}/" for name in self.sections] + ["/staff/"])
        if section in self.sections and not item:
            items = [f"/{section}/{number}" for number in range(1, self.sections[section] + 1)]
            return 200, self._page(f"{self.name}: {section}", items)
        if item.isdigit() and int(item) <= self.sections.get(section, 0):
            title = "Untitled" if int(item) % 9 == 0 else f"{self.name}: {section} {item}"
            faulty_links = {5: ["/old-home"], 7: [f"/{section}/draft"]}.get(int(item), [])
            return 200, self._page(title, [f"/{section}/", *faulty_links])
        return 404, self._page("Not found", [])

    @staticmethod
    def _page(title: str, links: list[str]) -> str:
        items = "".join(f'<li><a href="{link}">{link}</a>' for link in links)
        return (
            f'<!doctype html><html lang="en"><title>{title}</title><nav><a href="/">Home</a></nav>'
            f"<main><h1>{title}</h1><p>A page of the demo.</p><ul>{items}</ul></main>"
        )


SITES = (
    Site("Library", {"novels": 22, "poems": 14, "maps": 6}, latency=0.02),
    Site("Shop", {"teas": 16, "pots": 6}, latency=0.3),
    Site("Newspaper", {"stories": 9}, latency=0.03, robots="Crawl-delay: 0.4\n"),
)
APP = Site("Gallery", {"prints": 4}, latency=0.02, is_app=True)


@contextlib.contextmanager
def serve(sites: list[Site]) -> Iterator[list[str]]:
    """Yields the sites' URLs."""
    with contextlib.ExitStack() as stack:
        seeds = []
        for number, site in enumerate(sites, 1):
            try:
                server = ThreadingHTTPServer((f"127.0.0.{number}", 0), _handler(site))
            except OSError:  # macOS has only the first loopback address
                server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(site))
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            seeds.append(f"http://{server.server_address[0]!s}:{server.server_port}/")
        yield seeds


def _handler(site: Site) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, text = site.answer(self.path)
            time.sleep(site.latency * random.uniform(0.3, 1.5))
            with contextlib.suppress(ConnectionError):  # the crawl was interrupted
                self.send_response(status)
                if status == 301:
                    self.send_header("Location", text)
                else:
                    self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            """Print nothing, since the crawler shows its own progress."""

    return Handler
