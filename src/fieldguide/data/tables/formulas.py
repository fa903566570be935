"""The apostrophe that keeps a spreadsheet from running a text as a formula."""

import re

# A text that has such an apostrophe of its own gets one more, so that it reads back as it was.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def spreadsheet_safe(text: str) -> str:
    """With an apostrophe before anything that a spreadsheet would run.

    >>> spreadsheet_safe("=1+1"), spreadsheet_safe("-1.5")
    ("'=1+1", '-1.5')
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def as_typed(cell: str) -> str:
    """Without that apostrophe.

    >>> as_typed("'@bank hello"), as_typed("'tis")
    ('@bank hello', "'tis")
    """
    return cell[1:] if cell.startswith("'") and spreadsheet_safe(cell[1:]) == cell else cell
