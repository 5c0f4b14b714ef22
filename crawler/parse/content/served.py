"""Text that a page's scripts have removed. It is put back into the rendered page, in a marked box.

So whatever reads that page from the archive later finds the text too.
"""

import html

MARK = "data-mannerly-served"


def put_back(markup: str, lines: list[str]) -> str:
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    box = f'<div {MARK}="">{paragraphs}</div>'
    before, end, after = markup.rpartition("</body>")
    return before + box + end + after if end else markup + box
