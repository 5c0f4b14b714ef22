"""What --help says."""

import re
import shlex
from pathlib import Path

import click

from crawler.cli.crawl import crawl
from crawler.cli.options import described
from crawler.settings.config import Topic, declared, description_of
from tests.web import page


def help_text():
    return crawl.get_help(click.Context(crawl, info_name="mannerly"))


def test_each_flag_stands_once_under_the_topic_of_its_setting():
    topics = {}
    for heading, section in re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_text(), re.MULTILINE):
        for flag in re.findall(r"^  (?:-\w, )?--([\w-]+)", section, re.MULTILINE):
            topics.setdefault(flag, []).append(heading)
    assert topics["delay"] == ["Politeness"] and topics["max-pages"] == ["Limits"]
    assert topics["profile"] == ["Config and profiles"] and topics["help"] == ["General"]
    for name in declared().keys() - {"seeds", "hosts"}:
        flag = "header" if name == "headers" else name.replace("_", "-")
        assert topics[flag] == [description_of(name).topic]
    assert {heading for (heading,) in topics.values()} == set(Topic)
    assert help_text().count("[SEEDS]") == 1


def test_each_description_is_in_the_help():
    shown = "".join(help_text().split())
    for name, _, meaning in described():
        assert name == "seeds" or "".join(meaning.replace("`", "").split()) in shown


def test_it_opens_with_three_examples_that_run(web, run):
    site = web.site({"*": page()})
    Path("seeds.txt").write_text(site.url())
    Path("config.toml").write_text("delay = 0")
    opening = run("--help").stdout.partition("\nWhat to crawl:")[0]
    examples = re.findall(r"^ +mannerly (.*)", opening, re.MULTILINE)
    assert len(examples) == 3
    for example in examples:
        arguments = shlex.split(example.replace("https://example.org", site.origin))
        assert "Finished: 1 page" in run(*arguments).stderr
