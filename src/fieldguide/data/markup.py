"""Tell HTML from prose that only mentions tags, and find the text that a browser would show."""

import re

PAGE_START = re.compile(r"\s*(<\?xml[^<>]*>\s*)?<(!doctype html|html)\b[^<>]*>\s*<", re.IGNORECASE)
TAG = re.compile(r"<(/?)([a-z][^\s/<>]*)")
NEVER_CLOSED = {"br", "hr", "img", "meta", "link", "input", "col", "wbr"}
# Amid a sentence, any other tag is more likely what the sentence is about.
FORMATTING = {"a", "b", "br", "em", "font", "i", "p", "span", "strong", "u"}
HIDDEN = "script, style, noscript, title, [hidden], [style*='display:none' i], [style*='display: none' i]"
BLOCKS = (
    "address, article, aside, blockquote, br, button, caption, dd, div, dt, figcaption, footer, h1, h2, h3, h4, h5, "
    "h6, header, hr, li, main, nav, option, p, pre, section, summary, td, th"
)


def is_html(text: str) -> bool:
    """Whether it is a page, or a fragment that closes its tags and quotes no code.

    >>> [is_html(text) for text in ("<div>Hi</div>", "so <b>good</b>", "my <div> is empty", "if a<b and b>c")]
    [True, True, False, False]
    """
    if "<" not in text:
        return False
    if PAGE_START.match(text):
        return True
    tags = set(TAG.findall(text.lower()))
    opened, closed = ({name for slash, name in tags if slash == wanted} for wanted in ("", "/"))
    if not opened or "`" in text or opened - closed - NEVER_CLOSED:
        return False
    return text.lstrip().startswith("<") or opened <= FORMATTING


def visible_text(html: str) -> str:
    """With a line for each block."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html.encode(errors="replace"))
    for node in reversed(page.css(HIDDEN)):  # inner ones first, while their parents are still there
        node.decompose()
    for node in page.css(BLOCKS):
        node.insert_before("\n")
        node.insert_after("\n")
    lines = (" ".join(line.split()) for line in (page.body.text() if page.body else "").splitlines())
    return "\n".join(filter(None, lines))


def without_markup(text: str) -> str:
    """The visible text of HTML, and any other text as it is."""
    return visible_text(text) if is_html(text) else text
