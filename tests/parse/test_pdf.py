"""PDFs get a title and text, and one that has none is counted and named."""

from pathlib import Path

import pytest

from crawler import StoredCrawl
from crawler.models import ExtractOptions
from crawler.parse.parsed import Document
from crawler.parse.pdf import parse
from tests.web import Reply, lines, page

LONG = "The first paragraph runs to the end of its line, where a word is hy-"
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>"
PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"


def pdf(*pages, trailer="", encoding=""):
    """Each page is a list of lines, or None for a scan. The first has a bookmark named Usage."""
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    font = f"<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica {encoding} >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines << /First 4 0 R >> >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 600 800] >>",
        "<< /Title (A Manual) >>",
        "<< /Title (Usage) /Dest [5 0 R /Fit] >>",
    ]
    for said in pages:
        drawn = PICTURE
        if said:
            drawn = "BT /F 10 Tf 12 TL 50 700 Td " + "".join(f"({line}) ' " for line in said) + "ET"
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Resources {font} /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    end = f"trailer\n<< /Root 1 0 R /Info 3 0 R {trailer} >>\n%%EOF"
    return Reply(f"%PDF-1.4\n{body}{end}", type="application/pdf")


def library(web):
    files = {
        "/good.pdf": pdf(["1.2 Usage", LONG, "phenated.", "- <script> stays *text*."], None),
        "/scan.pdf": pdf(None),
        "/locked.pdf": pdf(["secret"], trailer=LOCK),
        "/broken.pdf": Reply("%PDF-1.4 and no more", type="application/pdf"),
    }
    return web.site({"/": page(*files), **files})


def test_a_crawl_that_asks_for_text(web, run):
    site = library(web)
    said = run(site.url(), "--out=out", "--delay=0", "--fields=text,markdown").stderr
    good = lines("out")[site.url("/good.pdf")]
    assert (good["title"], good["error"]) == ("A Manual", None)
    assert good["text"] == f"1.2 Usage\n{LONG[:-1]}phenated.\n- <script> stays *text*."
    assert good["markdown"].startswith("# 1.2 Usage\n\n") and r"\<script" in good["markdown"]
    assert "1 of the PDF's 2 pages" in good["detail"]
    for name, code in {"scan": "pdf-scanned", "locked": "pdf-locked", "broken": "bad-pdf"}.items():
        assert f"{code}: 1" in said and f"/{name}.pdf: {code}" in said
    assert "0 broken links" in run("links", "out").stdout


def test_an_export_and_a_page_read_it_later(web, run):
    site = library(web)
    assert "errors" not in run(site.url(), "--out=out", "--delay=0").stderr
    said = run("export", "out", "--format=markdown", "--to=notes").stderr
    assert "Left out 3 pages whose content could not be read" in said
    assert all(f"/{name}.pdf is left out" in said for name in ("scan", "locked", "broken"))
    assert 'title: "A Manual"' in next(Path("notes").rglob("good.pdf.md")).read_text()
    with StoredCrawl("out") as stored:
        assert "hyphenated" in next(stored.pages("good")).text


def parsed(body):
    options = ExtractOptions(fields=("text",))
    return parse(Document("http://a.test/a.pdf", "application/pdf", None, body.encode(), options))


@pytest.mark.parametrize("broken", ["5 0 R ", " 7 0 R"])
def test_a_broken_page_costs_only_itself(broken):
    body = pdf(["First"], ["Second"]).body
    got = parsed(body.replace("[5 0 R 7 0 R]", "[5 0 R 7 0 R]".replace(broken, " 99 0 R ")))
    assert (got.text, got.error) == ("Second" if "5" in broken else "First", None)
    assert "1 of the PDF's 2 pages cannot be read" in got.detail


@pytest.mark.parametrize(
    ("first", "second", "word"),
    [
        ("Pass --no-", "archive to it.", "--no-archive"),
        ("It is up-to-", "date now.", "up-to-date"),
        ("From Baden-", "Baden.", "Baden-Baden"),
        ("A well-", "known tea is well-known.", "A well-known"),
        ("It is steep-", "ed now.", "steeped"),
        ('A "fer-', 'mented" tea.', '"fermented"'),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_if_it_belongs_to_the_word(first, second, word):
    assert word in parsed(pdf([first, second]).body).text


@pytest.mark.parametrize(
    ("from_the_left", "read"),
    [
        (["رضخأ", "ياش"], "شاي أخضر"),
        ([".2021", "ماع", "Green", "Tea", "ياش"], "شاي Green Tea عام 2021."),
        (["ديج", "(رضخأ)", "ياش"], "شاي (أخضر) جيد"),
        (["\ufef1\ufe8e\ufeb7"], "شاي"),
        (["They", "call", "it", "קורי", "הת", "(in", "Hebrew)."], "They call it תה ירוק (in Hebrew)."),
    ],
    ids=["words", "mixed", "brackets", "shaped", "within English"],
)  # fmt: skip
def test_arabic_and_hebrew_are_in_reading_order(from_the_left, read):
    drawn = " ".join(from_the_left)
    letters = sorted(set(drawn))
    names = " ".join(f"/uni{ord(letter):04X}" for letter in letters)
    widths = f"/FirstChar 128 /LastChar 255 /Widths [{'500 ' * 128}]"
    line = "".join(f"\\{128 + letters.index(letter):o}" for letter in drawn)
    file = pdf([line], encoding=f"/Encoding << /Differences [128 {names}] >> {widths}")
    assert parsed(file.body).text == read
