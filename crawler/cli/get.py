"""The command that prints one page."""

import asyncio
import json
import re
import sys
from typing import Any

import click

from crawler import one_page
from crawler.cli import options
from crawler.cli.terminal import say, show_log
from crawler.cli.topics import TopicCommand, TopicOption
from crawler.errors import CrawlError
from crawler.models import Fields
from crawler.page import Page
from crawler.render.advice import on_scripts
from crawler.settings import profiles
from crawler.settings.config import Topic, declared

_FORMATS = ("markdown", "text", "html", "json", "links")
_OF_CRAWLS = ("scope", "include", "skip_traps", "archive", "ignore", "robots_meta")
_LINE_END = re.compile(r"\r\n?|[\v\f]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@click.command(cls=TopicCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("url")
@click.option(
    "--format", "form", cls=TopicOption, topic=Topic.OUTPUT, type=click.Choice(_FORMATS),
    default="markdown", help="What to print of the page. [markdown]",
)  # fmt: skip
@options.config_options
@click.option("--verbose", "-v", is_flag=True, help="Print a line for each request.")
def get(
    url: str,
    form: str,
    config: str | None,
    no_config: bool,
    profile: str | None,
    verbose: bool,
    **flags: Any,
) -> None:
    """Print one page or PDF, as Markdown by default. Nothing is kept.

    It follows redirects, obeys robots.txt, and renders the page if it needs that.
    """
    show_log(verbose=verbose)
    values = profiles.layered(options.config_file(config, no_config), profile, options.given(flags))
    settings = one_page.settings_for_get(values)
    if form in ("markdown", "text"):  # so that the page is parsed only once
        settings["fields"] = [form]
    elif form == "json":
        settings.setdefault("fields", ["markdown"])
    page, summary = asyncio.run(one_page.fetch_one(url, None, settings))
    if problem := one_page.why_unusable(page):
        raise CrawlError(f"{page.url}: {problem}")
    output = _as_json(page, settings["fields"]) if form == "json" else _in_format(page, form)
    text = _CONTROLS.sub("", _LINE_END.sub("\n", output)).rstrip("\n") + "\n" if output else ""
    sys.stdout.buffer.write(text.encode(errors="replace"))  # UTF-8 in any locale, as exports are
    why_blank = None if output.strip() else f"it has no {'links' if form == 'links' else 'text'}"
    warnings = filter(None, (why_blank, one_page.why_partial(page), *on_scripts(summary)))
    say(*(f"warning: {line}" for line in warnings))


get.params += options.setting_options(
    *(name for name in declared() if name not in (*one_page.FIXED, *_OF_CRAWLS))
)


def _in_format(page: Page, form: str) -> str:
    match form:
        case "links":
            return "\n".join(page.links)
        case "html" if not page.is_html:
            raise CrawlError(f"{page.url}: it is no HTML page, but {page.content_type}")
    content: str = getattr(page, form)
    return content


def _as_json(page: Page, fields: list[str]) -> str:
    names = [*Fields.__struct_fields__, *fields, *(["data"] if page.data else [])]
    return json.dumps({name: getattr(page, name) for name in names})
