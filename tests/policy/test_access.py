"""Judgements only: nothing here makes a connection."""

import pytest

from crawler.policy.access import Access, is_private
from crawler.policy.scope import Scope
from crawler.settings.config import Settings


@pytest.mark.parametrize(
    "address",
    ["127.0.0.9", "10.1.2.3", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "::",
     "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"],
)  # fmt: skip
def test_private_addresses(address):
    assert is_private(address)


def test_public_addresses():
    assert not any(map(is_private, ["93.184.215.14", "2606:4700::1", "::ffff:93.184.215.14"]))


def access(seed, **settings):
    scope = Scope("site")
    scope.add_seed(seed)
    return Access(Settings.of(**settings), scope)


@pytest.mark.parametrize(
    ("seed", "receivers"),
    [
        ("https://a.test/", ["https://a.test"]),
        ("http://a.test/", ["https://a.test", "http://a.test"]),
        ("http://a.test:81/", ["https://a.test", "http://a.test:81"]),
    ],
)
def test_who_gets_a_hosts_headers(seed, receivers):
    rules = access(seed, hosts={"a.test": {"headers": {"X": "1"}}})
    origins = ["https://a.test", "http://a.test", "http://a.test:81", "https://a.test:81",
               "https://www.a.test", "https://b.a.test"]  # fmt: skip
    assert [origin for origin in origins if rules.headers_for(origin)] == receivers


def test_a_seeds_password_goes_up_to_https_but_never_down():
    for seed, other, is_sent in (("http", "https", True), ("https", "http", False)):
        rules = access(f"{seed}://a.test/")
        rules.authorize(f"{seed}://a.test/", "Basic x")
        assert bool(rules.headers_for(f"{other}://a.test")) == is_sent
