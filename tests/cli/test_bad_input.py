"""Passwords, bad paths and a full disk: one clear line, from every command."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, StoredCrawl, urls
from tests.web import COMMAND, star

DATABASE = "postgresql://ann:S3CRET@127.0.0.1:1/db"
NOT_UTF8 = os.fsdecode(b"caf\xe9")
BAD_PATHS = {
    "~nosuchuser/x": "no such user",
    "x" * 300: "too long",
    "loop/x": "symbolic link",
    "new/" + "x" * 300: "",
}


def error_of(done):
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ")
    return line


@pytest.fixture
def site(web, crawl):
    """It has been crawled to `out`."""
    site = web.site(star(2))
    crawl(site, out="out", assets=True)
    site.hits.clear()
    Path("loop").symlink_to("loop")
    return site


@pytest.mark.parametrize(
    "arguments",
    [
        "status 'host=db password=S3CRET'",
        "links host=db password=S3CRET",
        f"status out {DATABASE}",
        "report out 'postgresql://db/x?password=S3CRET&user=ann'",
        r"""export out --format "host=db password='it\'s  a \"S3CRET'" """,
        "--config=postgresql://ann:a//S3CRET@db/x",
        "--per-host 'postgresql://ann:\tS3CRET@db/x'",
        "'host=db password = a@S3CRET'",
    ],
)
def test_no_error_shows_a_password(run, arguments):
    line = error_of(run(*shlex.split(arguments), status=2))
    assert "S3CRET" not in line and "***" in line


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (DATABASE, "postgresql://ann:***@127.0.0.1:1/db"),
        ("postgresql://ann:a@b/c#d@db/x", "postgresql://ann:***@db/x"),
        ("ann:S3CRET@db", "ann:***@db"),
        ("postgres://db:5432/x?password=a@b&user=ann", "postgres://db:5432/x?password=***&user=ann"),
        ("host=db password=two words user=ann", "host=db password=*** user=ann"),
        (r"PASSWORD = 'a\' b=c' sslpassword=d&e", "PASSWORD = *** sslpassword=***"),
        ("password='never closed user=ann", "password=***"),
        ("http://localhost:81/@ann", "http://localhost:81/@ann"),
        ("https://a.test/File:a@2x.png", "https://a.test/File:a@2x.png"),
        ("crawls/ann@a.test", "crawls/ann@a.test"),
    ],
)  # fmt: skip
def test_only_the_password_is_hidden(text, shown):
    assert urls.without_passwords(text) == shown


def test_a_password_among_the_seeds_is_not_in_the_exception():
    for seed in ("host=db password=S3CRET", "host=db password=a@S3CRET", DATABASE):
        with pytest.raises(ConfigError) as caught:
            Crawler(seed)
        assert "S3CRET" not in str(caught.value)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize(
    "arguments",
    ["export out >/dev/full", "links out >/dev/full", "status out >/dev/full", "--help >/dev/full", "export out >&-"],
)  # fmt: skip
def test_output_that_cannot_be_written(site, arguments):
    command = f"{shlex.join(COMMAND)} {arguments}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert "cannot write the output" in error_of(done) and done.returncode == 1


@pytest.mark.parametrize(("path", "words"), BAD_PATHS.items(), ids=["user", "long", "loop", "deep"])
def test_a_bad_path_is_a_config_error_wherever_it_stands(site, crawl, path, words):
    Path("own.toml").write_text(f'out = "{path}"\nseeds = ["{site.url()}"]')
    with StoredCrawl("out") as stored:
        for use in (
            lambda: crawl(site, out=path),
            lambda: Crawler.from_toml(path),
            lambda: Crawler.from_toml("own.toml").run(),
            lambda: StoredCrawl(path),
            lambda: stored.report(path),
            lambda: stored.export("csv", path),
            lambda: stored.export("mirror", path),
        ):
            with pytest.raises(ConfigError, match=words or "x{300}"):
                use()
    assert not site.hits and not Path("~nosuchuser").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("URL --out ~nosuchuser/x", "no such user"),
        ("export out --format markdown --to loop", "symbolic link"),
        (f"export out --format mirror --folder {'x' * 300}", "too long"),
        (f"URL --exclude {NOT_UTF8}", "not UTF-8"),
        (f"explain out URL{NOT_UTF8}", "not UTF-8"),
        (f"report out --to {NOT_UTF8}", "not UTF-8"),
    ],
    ids=range(6),
)
def test_a_bad_argument_gets_one_line(site, run, arguments, words):
    done = run(*arguments.replace("URL", site.url()).split(), status=2)
    assert words in error_of(done) and not site.hits


def test_a_seed_file_may_have_any_name(web, run):
    site = web.site(star(1))
    Path(NOT_UTF8).write_text(site.url())
    run(NOT_UTF8, "--no-robots")
    assert site.paths == ["/"]


def test_a_variable_in_a_config_file_must_be_utf_8(monkeypatch):
    monkeypatch.setenv("WORD", NOT_UTF8)
    Path("config.toml").write_text('exclude = ["${WORD}"]')
    with pytest.raises(ConfigError, match="WORD is not UTF-8"):
        Crawler.from_toml()


def test_seeds_from_a_closed_standard_input():
    done = subprocess.run(
        f"{shlex.join(COMMAND)} - <&-", shell=True, capture_output=True, text=True
    )
    assert "standard input" in error_of(done) and done.returncode == 2


def test_a_dash_is_no_folder(web, run):
    site = web.site(star(1))
    assert "export" in run(site.url(), "--out", "-", status=2).stderr
    assert not Path("-").exists() and not site.hits
