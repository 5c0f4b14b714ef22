import ctypes
import gc
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from crawler import Crawler
from crawler.policy import retry
from tests.commands import run_forked
from tests.postgres import Server, find_programs
from tests.virtual import VirtualWeb
from tests.web import COMMAND, Web

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Those that wait for leases to run out go first, or the run would end by waiting for them."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/shared/"))


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests stay, so no collection need look at them again


def needs(program, found):
    """Skips the test where a program is missing, but fails it where all tests must run."""
    if not found and os.environ.get("MANNERLY_NO_SKIPS"):
        pytest.fail(f"{program} is not installed")
    return found or pytest.skip(f"{program} is not installed")


def without_writing():
    """In the child: even root must then obey the files' modes."""
    drop_from_bounding_set, override_modes = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, override_modes, 0, 0, 0) == 0


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has a folder and a cache of its own, no proxy, and no public authorities to load and trust."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", f"{tmp_path}-cache")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def web(monkeypatch):
    """Also stands in for DNS, so that no name leads off this machine."""
    web, real = Web(), socket.getaddrinfo

    def look_up(host, *arguments, **options):
        address = web.names.get(host, host)
        address = address() if callable(address) else address
        if not str(address).startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(address, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield web
    web.close()


@pytest.fixture
def browser():
    return needs("chromium-headless-shell", shutil.which("chromium-headless-shell"))


@pytest.fixture
def virtual(monkeypatch):
    """For a test that is marked `looptime`."""
    return VirtualWeb(monkeypatch)


@pytest.fixture(scope="session")
def postgres():
    server = Server(needs("PostgreSQL", find_programs()), "-c fsync=off")
    yield server
    server.close()


@pytest.fixture
def new_database(postgres):
    """Makes a database with the given options, and returns its URL."""

    def new_database(options=""):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{postgres.url.rpartition('/')[0]}/{name}"

    return new_database


@pytest.fixture
def shared(postgres):
    """The settings of a new shared crawl."""
    return {"database": postgres.url, "name": f"Test {secrets.token_hex(4)}"}


class Pages(dict):
    """A crawl's pages by URL, and by path for those of its first site."""

    summary = origin = None

    def __missing__(self, path):
        if path.startswith("/"):
            return self[self.origin + path]
        raise KeyError(path)


@pytest.fixture
def crawl(monkeypatch):
    """Crawls sites or URLs in this process, with no delay and short back-offs."""
    monkeypatch.setattr(retry, "back_off", lambda tries: 0.02 * tries)

    def crawl(*seeds, **settings):
        urls = [seed if isinstance(seed, str) else seed.url() for seed in seeds]
        crawler = Crawler(urls, **{"delay": 0} | settings)
        pages = Pages((page.url, page) for page in crawler)
        pages.summary, pages.origin = crawler.summary, "/".join(urls[0].split("/")[:3])
        return pages

    return crawl


@pytest.fixture
def run():
    """Runs the command to its end, and checks its exit status."""

    def run(*arguments, status=0, **options):
        arguments = list(map(str, arguments))
        if options:  # which only a process of its own can take
            command = [*COMMAND, *arguments]
            done = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
        else:
            done = run_forked(arguments, timeout=200)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def start():
    """Starts the command in the background."""
    processes = []

    def start(*arguments, **options):
        command = [*COMMAND, *map(str, arguments)]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        process.stderr.close()
