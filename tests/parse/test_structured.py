import time

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawler.parse import structured

TEA = {"name": "Ann's tea"}


def json_ld(*blocks):
    page = "".join(f"<script type=application/ld+json>{block}</script>" for block in blocks)
    return structured.of_page(LexborHTMLParser(page))["json_ld"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("""{"name": "Ann's tea",}""", [TEA]),
        ("""{/* new */ "name": "Ann's tea" // from Assam\n}""", [TEA]),
        (r"""{"name": "Ann\'s tea"}""", [TEA]),
        ("""{"name": "Ann's tea"} {"price": 3}""", [TEA, {"price": 3}]),
        ("""// by a plugin\n{"name": "Ann's tea"},\n[{price: 3,},];""", [TEA, {"price": 3}]),
        ("""/*<![CDATA[*/ {"name": "Ann's tea",} /*]]>*/""", [TEA]),
        ("""//<![CDATA[ {"name": "Ann's tea"} //]]>""", [TEA]),
        ("""{"name": "Ann's tea"} {"price": """, [TEA]),
        ('{"url": "http://a.test/*x*/", "text": "a,}\nb",}', [{"url": "http://a.test/*x*/", "text": "a,}\nb"}]),
        (r'{"a": "\ud83c\udf75 \ud800", "b": Infinity, "c": 1e999,}', [{"a": "🍵 ?", "b": None, "c": None}]),
    ],
)  # fmt: skip
def test_json_ld_is_read_leniently(block, expected):
    assert json_ld(block) == expected


def test_a_long_block_of_json_does_not_use_up_the_leniency():
    assert json_ld(f'{{"text": "{"a" * 100_000}"}}', "{price: 3}")[1] == {"price": 3}


@pytest.mark.parametrize(
    "blocks",
    [
        ["[" + "1," * 1_000_000],
        ["[" + " " * 20_000] * 200,
        ["[" * 40_000],
        ["{a:" * 30 + "!"] * 20,
        ["/* " * 1_000_000],
        [r"{a: '\u{ffffffffffffffffffff}'}"],
    ],
    ids=["long", "many", "deep", "nested", "comments", "escape"],
)
def test_hostile_json_ld_costs_little_and_spares_the_other_blocks(blocks):
    start = time.process_time()
    assert json_ld(*blocks, """{"name": "Ann's tea"}""") == [TEA]
    assert time.process_time() - start < 15  # read leniently, the long ones take minutes
