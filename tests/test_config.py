import re
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler
from crawler.settings import profiles
from tests.conftest import ROOT


def settings(toml, profile=None, **own):
    Path("config.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
    return Crawler.from_toml("config.toml", profile, **own).settings


def test_hosts_beat_flags_which_beat_the_profile_which_beats_the_top_level():
    toml = """
        delay = 1
        retries = 1
        timeout = 1
        [hosts."a.test"]
        delay = 4
        [profiles.mine]
        delay = 2
        timeout = 2
        [profiles.mine.hosts."A.test:81"]
        per_host = 7
    """
    merged = settings(toml, "mine", delay=3)
    assert (merged.retries, merged.timeout, merged.delay) == (1, 2, 3)
    at = merged.at
    assert (at("https://www.a.test").delay, at("http://b.test").delay) == (4, 3)
    assert (at("http://a.test:81").per_host, at("http://a.test").per_host) == (7, 1)


def test_a_files_profile_extends_the_built_in_one():
    merged = settings("[profiles.docs]\ndelay = 9", "docs")
    assert (merged.scope, merged.delay) == ("path", 9)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(encoding):
    assert settings('# café\r\ncontact = "a"\r\n'.encode(encoding)).contact == "a"


def test_units():
    merged = settings('max_size = "1.5 MB"\nmax_time = "2h"\ndelay = "250ms"')
    assert (merged.max_size, merged.max_time, merged.delay) == (1_500_000, 7200, 0.25)


def test_variables_are_needed_only_where_they_are_used(monkeypatch):
    toml = '[profiles.p.hosts."a.test"]\nheaders = { A = "Bearer ${TEA_TOKEN}" }'
    assert settings(toml).hosts == {}
    with pytest.raises(ConfigError, match="TEA_TOKEN is not set"):
        settings(toml, "p")
    monkeypatch.setenv("TEA_TOKEN", "s3cret")
    merged = settings(toml, "p")
    assert merged.hosts["a.test"]["headers"] == {"A": "Bearer s3cret"}
    assert "s3cret" not in repr(merged)
    monkeypatch.setenv("TEA_TOKEN", "s3cret\r\nEvil: 1")
    with pytest.raises(ConfigError, match="one line") as refusal:
        settings(toml, "p")
    assert "s3cret" not in str(refusal.value)


def test_paths_start_from_the_files_folder():
    Path("work").mkdir()
    Path("work/seed.txt").write_text("a.test")
    Path("work/c.toml").write_text('seeds = "seed.txt"\nout = "here"')
    crawler = Crawler.from_toml("work/c.toml")
    assert (crawler.name, crawler.settings.out) == ("seed", "work/here")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("delay = ", "config.toml: not valid TOML"),
        ("per-host = 2", "did you mean per_host?"),
        ('baseURL = "x"', "--no-config"),
        ("[profiles.x]\ndealy = 1", "[profiles.x] unknown setting 'dealy'; did you mean delay?"),
        ("profiles = 3", "[profiles.NAME]"),
        ('per_host = "two"', "per_host: expected a whole number, got text"),
        ("concurrency = 0", "concurrency: expected a whole number >= 1"),
        ("delay = nan", "delay: expected a number"),
        ('scope = "all"', "scope: 'all' is not one of path, site, domain, any"),
        ('exclude = ["("]', "exclude: '(' is not a regular expression"),
        ('types = ["png"]', "types: 'png' is no media type"),
        ('max_size = "big"', "max_size: expected a number, or one with a unit"),
        ('name = "../x"', "name:"),
        ("[hosts.example.org]\ndelay = 1", "in quotes"),
        ('[hosts."https://a.test/"]', "is not a host"),
        ('[hosts."a.test"]\nscope = "any"', "for a host, which takes delay"),
        ('[hosts."a.test"]\nper_host = 0', '"a.test": per_host'),
    ],
)
def test_an_error_names_its_cause(toml, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        settings(toml)


def test_the_shipped_file_changes_no_default_and_all_profiles_load(monkeypatch):
    monkeypatch.setenv("DOCS_TOKEN", "x")
    shipped = ROOT / "config.toml"
    assert profiles.layered(shipped, None, {}) == {"hosts": {}, "headers": {}}
    own = re.findall(r"^\[profiles\.([\w-]+)\]", shipped.read_text(), re.MULTILINE)
    assert own
    for name in [*profiles.BUILT_IN, *own]:
        assert Crawler.from_toml(shipped, name).name.endswith(name)


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[hosts."example.org"]\nheader = { A = "b" }', "did you mean headers?"),
        ('[hosts.localhost]\nHeaders = { A = "b" }', "did you mean headers?"),
        ('[hosts."example.org"]\ncookies = { a = "b" }', "unknown setting 'cookies'"),
        ("[hosts.example.org]\ndelay = 1", "in quotes"),
        ("[hosts.www.example.org]\ndelay = 1", "in quotes"),
    ],
)
def test_a_wrong_table_under_hosts_gets_the_advice_that_fits(toml, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        settings(toml)
