"""PDFs get a title and text, and one that has none is counted and named."""

from pathlib import Path

from crawler import StoredCrawl
from tests.web import Reply, lines, page

LONG = "The first paragraph runs to the end of its line, where a word is hy-"
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>"
PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"


def pdf(*pages, trailer=""):
    """Each page is a list of lines, or None for a scan. The first has a bookmark named Usage."""
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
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
