"""Emoji in words that a tokenizer knows."""

import re

# The blocks that hold emoji, then what joins and modifies them. The library is slow, so it is given only these runs.
_SYMBOLS = "\u2300-\u2bff\U0001f000-\U0001faff"
EMOJI_RUN = re.compile(f"[{_SYMBOLS}][{_SYMBOLS}\u200d\ufe0f\U000e0020-\U000e007f]*")
# Their names would outweigh that of the gesture.
SKIN_TONES = re.compile("[\U0001f3fb-\U0001f3ff]")


def with_emoji_named(text: str) -> str:
    """With emoji as their English names.

    >>> with_emoji_named("Late again👎🏽")
    'Late again thumbs down'
    """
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
    return {each: with_emoji_named(each) for each in sorted(known, key=len, reverse=True)}
