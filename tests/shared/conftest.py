import contextlib

import pytest

from crawler.cluster.postgres import Postgres
from tests.postgres import Cable


@pytest.fixture
def flags(shared):
    return "--database", shared["database"], "--name", shared["name"]


@pytest.fixture
def worker(start, flags):
    def worker(number, sites, *settings):
        return start(*(site.url() for site in sites), *flags, "--out", f"w{number}", *settings)

    return worker


@pytest.fixture
def db(shared):
    with contextlib.closing(Postgres(shared["database"], shared["name"], create=True)) as db:
        yield db


@pytest.fixture
def far(postgres, shared):
    """The flag for a way to the database with a round trip of 20 ms."""
    with contextlib.closing(Cable(postgres.port, round_trip=0.02)) as cable:
        yield "--database", cable.reroute(shared["database"])
