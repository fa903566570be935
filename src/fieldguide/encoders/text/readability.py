"""Which texts an encoder can read. Given a script that it lacks, it would give every text the same features."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from html import unescape
from typing import Any

from fieldguide.base import limits
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.markup import is_html, without_markup
from fieldguide.data.names import is_blank
from fieldguide.encoders.cache import remembered
from fieldguide.encoders.text.tokenizing import kept_tokenizer

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# An English vocabulary has a few hundred foreign letters, but no words of them. One that reads a script has this many
# tokens of several of its letters; or this many in all, as for Chinese; or this share of its tokens.
LEAST_WORD_PIECES, LEAST_TOKENS, LEAST_SHARE = 100, 1000, 0.05
# A Chinese, Japanese or Korean character says about as much as this many letters. Fewer may be a symbol, as pi is.
WORD_LETTERS = 3


def unreadable_texts(spec: EncoderSpec | None, texts: Sequence[Any], parse: bool = True) -> dict[int, str]:
    """For each text that cannot be encoded, why. Without an encoder, any script will do.

    What HTML shows is looked into only with ``parse``.
    """
    reasons = {}
    for row, text in enumerate(texts):
        if is_blank(text):
            reasons[row] = "the text is empty"
        elif not isinstance(text, str):
            reasons[row] = f"of type {type(text).__name__}, not a text"
        elif len(text) > limits.TEXT_CHARACTERS:
            reasons[row] = f"{len(text):,} characters; the limit is {limits.TEXT_CHARACTERS:,}"
        elif (parse or not is_html(text)) and (reason := fault_of_shown(spec, without_markup(text))):
            reasons[row] = reason
    return reasons


def fault_of_shown(spec: EncoderSpec | None, shown: str) -> str | None:
    """Why a text cannot be encoded, going by what it shows without its markup."""
    if not shown:
        return "the HTML has no visible text"
    if spec and _is_not_latin(shown) and (script := _lacking_script(shown, _scripts_of(spec))):
        example = "" if spec.id == MULTILINGUAL_ENCODER else f" such as {MULTILINGUAL_ENCODER}"
        return f"{spec.id} cannot read {script} script; train with a multilingual encoder{example}"
    return None


def needs_other_script(text: Any) -> bool:
    """Whether most of a text is in other letters than Latin ones. HTML that has no such letter is not parsed."""
    if not isinstance(text, str):
        return False
    text = text[: limits.TEXT_CHARACTERS]
    return not set(map(_script, set(unescape(text)))) <= {None, "Latin"} and _is_not_latin(without_markup(text))


def _is_not_latin(text: str) -> bool:
    """Emoji are no letters, so their English names cannot outweigh the words around them."""
    return not text.isascii() and _lacking_script(text, ["Latin"]) is not None


def _lacking_script(text: str, readable: Iterable[str]) -> str | None:
    """The commonest script of the text among the unreadable ones, if those make up most of it."""
    amounts = Counter[str]()
    for character, count in Counter(text).items():
        if script := _script(character):
            amounts[script] += count * (WORD_LETTERS if unicodedata.east_asian_width(character) == "W" else 1)
    lacking = Counter({script: amounts[script] for script in amounts.keys() - readable})
    if lacking.total() < WORD_LETTERS or 2 * lacking.total() <= amounts.total():
        return None
    return max(sorted(lacking), key=lacking.__getitem__)


@cache
def _script(character: str) -> str | None:
    """The first word of a letter's Unicode name. Bold and full-width forms count as the plain letter."""
    if not character.isalpha():
        return None
    word = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "UNKNOWN").split()[0]
    return {"CJK": "Chinese", "HIRAGANA": "Japanese"}.get(word, "Japanese" if "KATAKANA" in word else word.title())


@lru_cache(maxsize=8)
def _scripts_of(spec: EncoderSpec) -> list[str]:
    def of_vocabulary() -> list[str]:
        tokenizer = kept_tokenizer(spec)
        tokens, word_pieces = Counter[str](), Counter[str]()
        # Decoding turns a byte-level vocabulary back into letters.
        for text in tokenizer.decode_batch([[token] for token in tokenizer.get_vocab().values()]):
            for script, letters in Counter(filter(None, map(_script, text))).items():
                tokens[script] += 1
                word_pieces[script] += letters > 1
        least = min(LEAST_TOKENS, LEAST_SHARE * tokens.total())
        return sorted({"Latin"} | {s for s in tokens if tokens[s] >= least or word_pieces[s] >= LEAST_WORD_PIECES})

    return list(remembered(["scripts", spec.revision], of_vocabulary))
