"""Three Debian manuals behind nginx

Needs the packages nginx, python3.11-doc, postgresql-doc-15 and sqlite3-doc.
"""

import argparse
import contextlib
import shutil
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measure import MANNERLY, PEERS, launch, measure, scratch, table

DOCS = Path("/usr/share/doc")
MANUALS = [DOCS / "python3.11/html", DOCS / "postgresql-doc-15/html", DOCS / "sqlite3"]
CONCURRENCY, PER_HOST, ROUNDS = 24, 8, 3


@contextlib.contextmanager
def nginx(roots: list[Path], folder: Path) -> Iterator[list[str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hosts = [f"127.0.0.{2 + n}" for n in range(len(roots))]
    servers = (
        f"server {{ listen {h}:{port}; root {r}; }}" for h, r in zip(hosts, roots, strict=True)
    )
    temporary = (
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} http { types { text/html html; }"
        " default_type application/octet-stream; sendfile on; keepalive_requests 100000;"
        " log_format ours '$status $sent_http_content_type $server_addr$uri'; access_log log ours;"
        f" log_not_found off; {' '.join([*temporary, *servers])} }}"
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with launch([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder) as server:
        try:
            while not (folder / "pid").exists() and server.poll() is None:
                time.sleep(0.01)
            yield [f"http://{host}:{port}/" for host in hosts]
        finally:
            server.terminate()


def contenders(seeds: Path, peers: str | None) -> dict[str, list[object]]:
    limits = ["--concurrency", CONCURRENCY, "--per-host", PER_HOST, "--delay", 0]
    commands = {"Mannerly": [*MANNERLY, seeds, *limits]}
    if peers:
        scripts = {"Scrapy": "with_scrapy", "Crawlee": "with_crawlee", "bare loop": "bare_loop"}
        for name, script in scripts.items():
            commands[name] = [peers, PEERS / f"{script}.py", seeds, CONCURRENCY, PER_HOST, 0]
        commands["Scrapy, by hand"] = [*commands["Scrapy"], "by-hand"]
        if shutil.which("wget2"):
            only_links = "--ignore-tags=img,script,link,form,object"
            threads = f"--max-threads={CONCURRENCY}"
            commands["wget2"] = ["wget2", "-q", "-r", "-l0", only_links, threads, "-i", seeds]
    return commands


def run(options: argparse.Namespace) -> None:
    roots = MANUALS[1:2] if options.small else MANUALS
    if not all(root.is_dir() for root in roots) or not shutil.which("nginx", path="/usr/sbin"):
        raise SystemExit(__doc__.splitlines()[-1])
    times: dict[str, list[float]] = {}
    pages: dict[str, Counter[str]] = {}
    with scratch() as home, nginx(roots, home) as seeds:
        (home / "seed.txt").write_text("\n".join(seeds) + "\n")
        for _ in range(1 if options.small else ROUNDS):
            for name, command in contenders(home / "seed.txt", options.peers).items():
                (home / "log").write_text("")
                with scratch() as folder:  # wget2 ends with 8 where a link is broken
                    usage = measure(command, folder, ok=(0, 8), stdout=subprocess.DEVNULL)
                times.setdefault(name, []).append(usage.seconds)
                log = (home / "log").read_text().splitlines()
                pages[name] = Counter(line for line in log if line.startswith("200 text/html"))

    medians = {name: median(seconds) for name, seconds in times.items()}
    ours = pages["Mannerly"].keys()
    table(
        ["crawler", "seconds", "time over ours", "HTML files", "not in ours", "only in ours"],
        [
            [name, f"{seconds:.2f}", f"{seconds / medians['Mannerly']:.1f}", len(pages[name]),
             len(pages[name].keys() - ours), len(ours - pages[name].keys())]
            for name, seconds in medians.items()
        ],
    )  # fmt: skip
    if not ours or any(len(ours ^ theirs.keys()) > len(ours) / 200 for theirs in pages.values()):
        raise SystemExit("the crawlers did not fetch the same pages, so the times do not compare")
    if options.chart:
        options.chart.write_text(chart(medians))


def chart(seconds: dict[str, float]) -> str:
    parts = []
    for row, (name, value) in enumerate(sorted(seconds.items(), key=lambda item: item[1])):
        y, width = 40 + 30 * row, 410 * value / max(seconds.values())
        colour = "#24806b" if name == "Mannerly" else "#b4bac1"
        parts.append(
            f'<text x="126" y="{y + 15}" text-anchor="end">{name}</text>'
            f'<rect x="136" y="{y}" width="{width:.0f}" height="20" rx="3" fill="{colour}"/>'
            f'<text x="{144 + width:.0f}" y="{y + 15}">{value:.1f} s</text>\n'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 620 {48 + 30 * len(parts)}"'
        ' width="620" font-family="sans-serif" font-size="14" fill="#1f2429">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n'
        '<text x="136" y="24" font-weight="bold">Seconds to crawl three manuals</text>\n'
        f"{''.join(parts)}</svg>\n"
    )
