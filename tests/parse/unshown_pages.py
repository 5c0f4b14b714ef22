"""Pages with a menu and a footer, for the rules that guess at what is not shown yet."""

from crawler.parse.tree import Tree

MENU = '<nav><a href="/">Home</a> <a href="/about">About</a></nav>'
SENTENCE = "We have sold kettles and teapots from the same corner for more than seventy years. "
FOOTER = f"<footer><p>{SENTENCE * 2}</p><p>{SENTENCE * 2}</p></footer>"
ROWS = "<ul>{}</ul>".format("".join(f"<li>Kettle {n}, in steel</li>" for n in range(20)))
ARTICLE = f"<p>{SENTENCE * 5}</p>" * 12


def page(content, script='<script src="/app.js"></script>'):
    body = f"<!doctype html><body>{MENU}<h1>Kettles</h1>{content}{FOOTER}{script}".encode()
    return Tree("http://shop.test/", "text/html; charset=utf-8", body), body
