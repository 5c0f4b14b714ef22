"""A command whose help lists its options by topic."""

from typing import Any

import click

from crawler.settings.config import Topic


class TopicOption(click.Option):
    def __init__(self, *arguments: Any, topic: Topic, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.topic = topic


class TopicCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[Topic, list[tuple[str, str]]] = {topic: [] for topic in Topic}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row and isinstance(parameter, click.Option):
                topic = parameter.topic if isinstance(parameter, TopicOption) else Topic.GENERAL
                rows[topic].append(row)
        for topic in Topic:
            with formatter.section(topic):
                formatter.write_dl(rows[topic], col_max=24)
