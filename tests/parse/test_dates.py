"""The dates of sitemaps and feeds."""

import pytest

from crawler.models import ExtractOptions, timestamp
from crawler.parse.dates import latest_meaning
from crawler.parse.document import parse
from crawler.parse.parsed import Document

EXACT, ANY_ZONE, ANY_TIME = "2024-05-13T10:30", "2024-05-13T22:30", "2024-05-14T12:00"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("2024-05-13T10:30:00Z", EXACT), ("2024-05-13T12:30+02:00", EXACT),
        ("\n 2024-05-13T05:30:00.123456789-0500 ", EXACT), ("2024-05-13 10:30:00 +0000", EXACT),
        ("2024-05-13 10:30:00 UTC", EXACT), ("2024-05-13T10:30:00+00:00Z", EXACT),
        ("20240513T103000Z", EXACT), ("1715596200", EXACT), ("1715596200000", EXACT),
        ("Mon, 13 May 2024 10:30:00 GMT", EXACT), ("13 May 2024 06:30 EDT", EXACT),
        ("2024-05-13T10:30:00", ANY_ZONE), ("2024/5/13 10:30", ANY_ZONE),
        ("2024-05-13", ANY_TIME), ("2024-05-13T00:00:00+00:00", ANY_TIME), ("2024-05-13Z", ANY_TIME),
        ("20240513", ANY_TIME), ("13.05.2024", ANY_TIME), ("05/13/2024", ANY_TIME),
        ("13/05/2024", ANY_TIME), ("May 13, 2024", ANY_TIME), ("Mon, 13 May 2024", ANY_TIME),
        ("2024-05", "2024-05-02T12:00"),
    ],
)  # fmt: skip
def test_a_date_stands_for_its_last_moment(text, meaning):
    assert timestamp(latest_meaning(text)).startswith(meaning)


@pytest.mark.parametrize(
    "text", ["", "yesterday", "0000-00-00", "2024-13-45", "9999-12-31", "2024-05-13T10:30+99:00"]
)
def test_what_is_no_date(text):
    assert latest_meaning(text) is None


@pytest.mark.parametrize(
    "xml",
    [
        "<urlset><url><lastmod>{}</lastmod><loc>/1?utm_a=b</loc></url><url><loc>/2</loc></url></urlset>",
        "<sitemapindex><sitemap><loc>/1</loc><lastmod>{}</lastmod></sitemap></sitemapindex>",
        "<urlset xmlns:n='n'><url><loc>/1</loc><n:news><n:publication_date>{}</n:publication_date></n:news></url></urlset>",
        "<rss><channel><link>/2</link><pubDate>2030</pubDate><image><url>/3</url></image><item><link>/1</link><pubDate>{}</pubDate></item></channel></rss>",
        "<feed><updated>2030</updated><entry><link href='/1'/><updated>{}</updated><published>2001</published></entry></feed>",
    ],
)  # fmt: skip
def test_each_entry_has_its_own(xml):
    body, options = xml.format(f"{EXACT}Z").encode(), ExtractOptions(drop_params=("utm_*",))
    found = parse(Document("http://a.test/", "application/xml", None, body, options)).dates
    assert found == {"http://a.test/1": latest_meaning(f"{EXACT}Z")}
