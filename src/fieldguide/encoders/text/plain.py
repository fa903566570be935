"""A text as its reader sees it, in words that a tokenizer knows."""

import re

from fieldguide.data.markup import without_markup

# The blocks that hold emoji, then what joins and modifies them. The library is slow, so it is given only these runs.
_SYMBOLS = "\u2300-\u2bff\U0001f000-\U0001faff"
EMOJI_RUN = re.compile(f"[{_SYMBOLS}][{_SYMBOLS}\u200d\ufe0f\U000e0020-\U000e007f]*")
# Their names would outweigh that of the gesture.
SKIN_TONES = re.compile("[\U0001f3fb-\U0001f3ff]")


def plain_text(text: str) -> str:
    """HTML as its visible text, and emoji as their English names. Any other text stays as it is.

    >>> plain_text("<p>Late again👎🏽</p>")
    'Late again thumbs down'
    """
    text = without_markup(text)
    return text if text.isascii() else EMOJI_RUN.sub(_in_words, text)


def _in_words(run: re.Match[str]) -> str:
    import emoji

    symbols = SKIN_TONES.sub("", run[0]) or run[0]
    if (named := emoji.demojize(symbols, delimiters=(" ", " "))) == symbols:
        return run[0]
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 1]
    words = " ".join(named.replace("_", " ").split())
    return f"{' ' if before.strip() else ''}{words}{' ' if after.strip() else ''}"


def emoji_words() -> dict[str, str]:
    """What each emoji becomes once its skin tone is gone, longest first, for a tokenizer to do the same."""
    import emoji

    known = [each for each in emoji.EMOJI_DATA if EMOJI_RUN.fullmatch(each) and not SKIN_TONES.search(each)]
    return {each: plain_text(each) for each in sorted(known, key=len, reverse=True)}
