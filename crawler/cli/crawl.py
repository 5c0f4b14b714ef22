"""The default command: crawl."""

from __future__ import annotations

import contextlib
import resource
from typing import Any

import click

from crawler.cli import options
from crawler.cli.terminal import show_log
from crawler.cli.topics import TopicCommand, TopicOption
from crawler.errors import ConfigError
from crawler.settings.config import Topic
from crawler.settings.crawl_input import CrawlInput
from crawler.version import __version__
from crawler.workers import spares

_OTHER_COMMANDS = """\b
Other commands, each with its own --help:
  get URL            print one page, as Markdown by default
  status CRAWL       where a crawl stands
  explain CRAWL URL  what became of a URL, and why
  export CRAWL       as JSON Lines, CSV, Markdown, chunks or an offline mirror
  diff CRAWL [URL]   what has changed, in the last refresh or since a run
  links CRAWL        broken links, missing anchors and redirect chains
  report CRAWL       one HTML page about a crawl
  mcp                serve get and crawl to a language model
  demo               crawl a small built-in web, with no network
"""


@click.command(
    cls=TopicCommand,
    epilog=_OTHER_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.argument("seeds", nargs=-1)
@options.config_options
@click.option(
    "--refresh",
    cls=TopicOption,
    topic=Topic.RERUN,
    is_flag=True,
    help="Revisit the crawl's pages, and note what has changed.",
)
@click.option(
    "--accept",
    cls=TopicOption,
    topic=Topic.RERUN,
    is_flag=True,
    help="Store the losses that a refresh has held. With --refresh, hold none.",
)
@click.option(
    "--fresh",
    cls=TopicOption,
    topic=Topic.RERUN,
    is_flag=True,
    help="Remove the crawl's files and start over.",
)
@click.option(
    "--replay",
    cls=TopicOption,
    topic=Topic.RERUN,
    is_flag=True,
    help="Parse and render the pages again from the archive, and request only what it lacks.",
)
@click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")
@click.option("--verbose", "-v", is_flag=True, help="Print a line for each request.")
@click.version_option(__version__, "--version", message="Mannerly %(version)s")
def crawl(
    config: str | None,
    no_config: bool,
    profile: str | None,
    refresh: bool,
    accept: bool,
    fresh: bool,
    replay: bool,
    quiet: bool,
    verbose: bool,
    **flags: Any,
) -> int:
    """Crawl politely from SEEDS: URLs, files with a URL on each line, or - for standard input.

    \b
    Crawl one site:
      mannerly https://example.org/
    Save a manual, with each page as Markdown:
      mannerly https://example.org/docs/ --profile docs --out manual
    Take up to 100 pages from each site in a list:
      mannerly seeds.txt --max-pages-per-host 100

    You can stop a crawl at any time. The same command continues where it stopped.
    """
    if quiet and verbose:
        raise ConfigError("--quiet and --verbose exclude each other")
    show_log(verbose=verbose)
    file = options.config_file(config, no_config)
    given = CrawlInput.load(file, profile, options.given(flags))
    if not given.seeds:
        raise ConfigError("no seeds; give a URL or a file of URLs, or see --help")
    is_found_by_name = given.settings.out is None or given.settings.database is not None
    if given.settings.out is None:
        given = given.with_out(f"crawls/{given.name}")
    _allow_more_open_files()

    spares.start()
    # Only now, so that this loads while the worker starts, and neither help nor an error waits.
    from crawler.cli import clash, running, summary
    from crawler.crawl import Crawler

    crawler = Crawler(given, refresh=refresh, fresh=fresh, replay=replay, accept=accept)
    if is_found_by_name and given.has_default_name:
        clash.refuse_clash(given.seeds, given.settings)
    if not given.settings.delay:  # then parsing sets the pace, from the first page on
        spares.start()
    return running.run(crawler, None if quiet else summary.opening(crawler.settings, file, profile))


crawl.params += options.setting_options()


def _allow_more_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 10_000:
        wanted = min(10_000, hard) if hard > 0 else 10_000
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
