"""Files that each hold one text: plain text, Markdown, HTML and mail."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from fieldguide.base import limits
from fieldguide.base.errors import InputError
from fieldguide.data.inputs import Inputs
from fieldguide.data.markup import visible_text
from fieldguide.data.tables.text import text_lines

DOCUMENT_NAME = re.compile(r"\.(txt|md|html?|eml)$", re.IGNORECASE)
# A mail's attachments and a page's scripts count, though they are not read.
LARGEST_DOCUMENT = 50_000_000


def is_document_name(name: str) -> bool:
    """Whether a file name has a document's extension, in any letter case. A web address is no file's name."""
    return DOCUMENT_NAME.search(name[-5:]) is not None and "://" not in name


def read_documents(paths: Sequence[Path | None], source: str) -> Inputs:
    """One text for each file. A file that cannot be read is marked so."""
    total = sum(os.path.getsize(path) for path in paths if path and os.path.isfile(path))
    limits.require_at_most(limits.LOADED_BYTES, total, f"The documents of {source} have {{}} bytes", "Split them.")
    texts, unreadable = [""] * len(paths), {}
    for row, path in enumerate(paths):
        try:
            texts[row] = _text_of(path) if path else ""
        except OSError as error:
            unreadable[row] = str(error.strerror).lower()
        except (ValueError, LookupError) as error:  # the second for a mail's unknown character set
            unreadable[row] = str(error).replace(str(path), "the file").rstrip(".")
    return Inputs("texts", texts, source, unreadable=unreadable)


def _text_of(path: Path) -> str:
    limits.require_at_most(LARGEST_DOCUMENT, path.stat().st_size, "the file has {} bytes", "Split it.")
    if not path.is_file():
        raise InputError("not a regular file")
    suffix = path.suffix.lower()
    text = _mail_text(path) if suffix == ".eml" else "".join(text_lines(path))
    return "\n".join((visible_text(text) if suffix in (".html", ".htm") else text).splitlines()).strip()


def _mail_text(path: Path) -> str:
    """The subject, and the body that a mail program would show."""
    from email import message_from_bytes, policy

    mail, text = message_from_bytes(path.read_bytes(), policy=policy.default), ""
    if (body := mail.get_body(("html", "plain"))) is not None:
        body.set_param("charset", body.get_content_charset("utf-8"))  # undeclared, it would be taken for ASCII
        text = visible_text(body.get_content()) if body.get_content_subtype() == "html" else body.get_content()
    return f"{mail.get('subject', '')}\n{text}"
