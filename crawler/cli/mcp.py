"""The command that serves a language model."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from crawler.agents.web import NOT_FOR_SERVER, Web
from crawler.cli import options
from crawler.cli.terminal import show_log
from crawler.cli.topics import TopicCommand, TopicOption
from crawler.errors import ConfigError
from crawler.settings.config import Topic, declared


@click.command(cls=TopicCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config", cls=TopicOption, topic=Topic.CONFIG, metavar="FILE",
    help="Read settings from this file. Without this, none is read.",
)  # fmt: skip
@click.option(
    "--profile", cls=TopicOption, topic=Topic.CONFIG, metavar="NAME",
    help="Use a named set of settings.",
)  # fmt: skip
def mcp(config: str | None, profile: str | None, **flags: Any) -> None:
    """Serve the tools get and crawl to a language model, by MCP over standard input and output.

    No private address is reached unless its host is under [hosts], or you pass --private-hosts
    all. One crawl takes at most 50 pages and 50 seconds, unless you set those limits.
    """
    if not find_spec("mcp"):
        raise ConfigError("mcp needs an extra package: pip install '.[mcp]' in Mannerly's folder")
    from crawler.agents.server import serve

    show_log(verbose=False)
    serve(Web(Path(config) if config else None, profile, options.given(flags)))


mcp.params += options.setting_options(*(name for name in declared() if name not in NOT_FOR_SERVER))
