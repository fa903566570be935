"""Whether some texts are in English."""

import re
from collections.abc import Sequence
from typing import Any

from fieldguide.base import limits
from fieldguide.data.markup import without_markup

SURVEYED_TEXTS, SURVEYED_CHARACTERS, LEAST_CHARACTERS = 200, 300, 40
LEAST_SHARE = 0.4
# A text with one of these is taken for English, which spares most runs the half second that the library takes to load.
ENGLISH = re.compile(r"\b(the|and|my|you|your|with|have|this|that|what|how|not|please)\b")


def other_language(texts: Sequence[Any]) -> str | None:
    """The code, such as ``"de"``, of the language that a good share of the texts is in, unless that is English."""
    some = texts[:: 1 + len(texts) // SURVEYED_TEXTS]
    surveyed = [without_markup(text[: limits.TEXT_CHARACTERS]) for text in some if isinstance(text, str)]
    doubtful = [start for text in surveyed if not ENGLISH.search(start := text[:SURVEYED_CHARACTERS].lower())]
    if len(doubtful) < LEAST_SHARE * len(surveyed) or len(joined := " ".join(doubtful)) < LEAST_CHARACTERS:
        return None
    import py3langid

    language = str(py3langid.classify(joined)[0])
    return None if language in ("en", "zxx") else language  # the second stands for codes and numbers
