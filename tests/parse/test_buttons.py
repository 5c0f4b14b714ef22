import time

import pytest

from crawler.parse.selectors import with_contains
from crawler.parse.unshown import buttons
from crawler.parse.unshown.buttons import Button
from tests.parse.unshown_pages import ARTICLE, ROWS, page

NOTICE = (
    '<div id="cookie-notice"><p>We use cookies.</p><button>Accept only necessary</button>'
    '<button data-role="all" data-it>Accept</button><button>Reject</button></div>'
)
WAITING = '<ul id="list"></ul><script type="text/plain" data-category="shop"></script>'


def found(content):
    """Also checks that the selector's first match is the button marked `data-it`."""
    tree, body = page(content)
    button = buttons.find(tree, body)
    if button:
        assert "data-it" in tree.dom.css_first(with_contains(button.selector)).attrs
    return button


@pytest.mark.parametrize(
    ("markup", "selector", "label"),
    [
        ("<button data-it>Load more</button>", 'button:contains("Load more")', "Load more"),
        ('<button data-it id="more">Mehr laden</button>', "#more", "Mehr laden"),
        ('<a data-it href="#" class="btn load-more">Zaidi</a>', "a.load-more", "Zaidi"),
        ('<div data-it class="loadMore">Load more</div>', "div.loadMore", "Load more"),
        (
            "<button data-it><b>もっと見る</b></button>",
            'button:contains("もっと見る")',
            "もっと見る",
        ),
        (
            '<button data-it id="b-17">Show more (40)</button>',
            'button:contains("Show more")',
            "Show more (40)",
        ),
        (
            '<button data-it>Load more "a\\b"</button>',
            'button:contains("Load more \\"a\\\\b\\"")',
            'Load more "a\\b"',
        ),
        (
            '<nav aria-label="pagination"><button class="page previous">&lt;</button>'
            '<button data-it class="page next" aria-label="Next">&gt;</button></nav>',
            "button.next",
            "Next",
        ),
        (
            '<div class="carousel"><button class="next">Next</button></div>'
            '<div class="pager"><button data-it class="next">Next</button></div>',
            "div.pager > button.next",
            "Next",
        ),
        (
            '<form><button data-it hx-get="/?page=2">Next →</button></form>',
            'button:contains("Next →")',
            "Next →",
        ),
    ],
)
def test_a_button_that_leads_to_more_is_named(markup, selector, label):
    assert found(ROWS + markup) == Button(selector, label, is_notice=False)


@pytest.mark.parametrize(
    "content",
    [
        f'<div class="gallery">{ROWS}<button data-it>Load more</button></div>',
        f'<div class="filters-layout">{ROWS}<button data-it>Show more</button></div>',
        f"<section>{ROWS}<footer><button data-it>Show more</button></footer></section>",
        f"{ROWS}<p>Showing 20 of 60</p><button data-it>Show more</button>",
        f"{ROWS}<div><p>20 / 60</p><progress></progress><button data-it>Show more</button></div>",
        f"{ROWS}<button data-it>Show all 60</button>",
        f'{ROWS}<p class="pagination"><button>1</button><button data-it>&rsaquo;</button>'
        "<button>&raquo;</button></p>",
        f'<div class="facets"><button>Load more</button></div>{ROWS}<button data-it>Next</button>',
    ],
)
def test_a_button_is_found_in_the_usual_layouts(content):
    assert found(content)


@pytest.mark.parametrize(
    "markup",
    [
        '<button data-it class="load-more-mobile">Load more</button>'
        '<button data-it class="wide">Load more</button>',
        '<button data-it hidden>Show more</button><button data-it id="wide">Show more</button>',
        '<a data-it href="#" id="narrow">Load more</a><button data-it>Load more</button>',
        '<div class="pager"><button data-it>Next</button></div>'
        '<div class="carousel"><button>Next</button></div>',
    ],
)
def test_the_selector_matches_each_copy_of_the_button_and_nothing_else(markup):
    tree, body = page(ROWS + markup)
    matches = tree.dom.css(with_contains(buttons.find(tree, body).selector))
    assert {node.html for node in matches} == {node.html for node in tree.dom.css("[data-it]")}


def test_a_long_label_is_cut():
    assert len(found(f"{ROWS}<button data-it>Load more {'kettles ' * 9}</button>").label) == 60


@pytest.mark.parametrize(
    "content",
    [
        f'{ROWS}<a href="?page=2" class="load-more">Load more</a>',
        f'{ROWS}<div class="load-more"><a href="/2">Load more</a></div>',
        f'{ROWS}<a href="/2"><button>Next</button></a>',
        f'{ROWS}<form><button name="page" value="2">Load more</button></form>',
        f"{ROWS}<button disabled>Load more</button>",
        f'{ROWS}<ul class="pagination"><li class="disabled"><a href="#">Next</a></li></ul>',
        f"{ROWS}<div hidden><button>Load more</button></div>",
        f'{ROWS}<div class="swiper"><button>Next</button></div>',
        f'{ROWS}<button aria-label="Next">&gt;</button>',
        f"{ROWS}<button>&rsaquo;</button>",
        f"{ROWS}<p>A kettle in steel.</p><button>Show more</button>",
        f"<header>{ROWS}<button>Show more</button></header>",
        f'{ROWS}<button aria-expanded="false">Show more</button>',
        "<ul><li>A</li><li>B</li><li>C</li><li hidden>D</li></ul><button>Show more</button>",
        f"{ARTICLE}<button>Show more</button><button>Read more</button>",
        ROWS + NOTICE,
        ROWS + NOTICE + '<script type="text/plain" data-category="analytics"></script>',
        f'<div class="sidebar">{ARTICLE}</div>{NOTICE}',
        "<p>Delete this kettle?</p><button>OK</button>",
    ],
)
def test_other_buttons_are_not_named(content):
    assert found(content) is None


@pytest.mark.parametrize("content", ["", ROWS + WAITING])
def test_a_notice_that_hides_the_content_is_named(content):
    assert found(content + NOTICE) == Button('button[data-role="all"]', "Accept", is_notice=True)


def test_a_question_of_age_is_a_notice():
    gate = "<div><p>Are you 18 or older?</p><button>No</button><button data-it>Yes</button></div>"
    assert found(gate) == Button('button:contains("Yes")', "Yes", is_notice=True)


def test_a_banner_beside_the_content_leaves_the_button_below_the_rows():
    content = f"{ROWS}<button data-it>Load more</button>{NOTICE}"
    assert found(content).label == "Load more"


@pytest.mark.parametrize(
    "content",
    [
        '<span role="button" class="load-more">' * 10_000 + "Load more",
        "<!---->" * 20_000 + "<div>" + "<button>Show more</button>" * 20_000,
        f'<div class="cookie {"a " * 200_000}">' + "<button>Accept</button>" * 20_000,
    ],
    ids=["deep", "wide", "names"],
)
def test_a_hostile_page_takes_little_time(content):
    tree, body = page(f"<button>Menu</button>{content}")
    start = time.process_time()
    buttons.find(tree, body)
    assert time.process_time() - start < 5
