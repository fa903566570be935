"""Cut a text's tokens into the passages that the network reads. export/onnx_texts.py does the same in a graph."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import TypeAlias

from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.encoders.text.tokenizing import SENTENCE_END, kept_tokenizer

# A text of up to this many tokens is read in one piece, as the encoder's publisher does. A longer one is read sentence
# by sentence, since the network's own average would hide one sentence among many.
SHORT_TEXT = 64
LONGEST_PASSAGE = 128

Tokens: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class PassageCutter:
    """What one tokenizer marks a sentence's end with, and puts before and after every passage of ``most`` tokens."""

    sentence_end: int
    before: Tokens
    after: Tokens
    most: int

    @property
    def most_in_one_piece(self) -> int:
        return min(SHORT_TEXT, self.most)

    def __call__(self, tokens: list[int]) -> list[Tokens]:
        """The text's distinct passages, without the tokens around them. A line that is repeated counts once."""
        tokens = tokens[len(self.before) : len(tokens) - len(self.after)]
        if len(tokens) - tokens.count(self.sentence_end) <= self.most_in_one_piece:
            return [tuple(token for token in tokens if token != self.sentence_end)]
        sentences = [tuple(run) for is_end, run in groupby(tokens, self.sentence_end.__eq__) if not is_end]
        pieces = (each[at : at + self.most] for each in sentences for at in range(0, len(each), self.most))
        return list(dict.fromkeys(pieces))


@lru_cache(maxsize=4)
def passage_cutter(spec: EncoderSpec) -> PassageCutter:
    assert spec.texts is not None
    tokenizer = kept_tokenizer(spec)
    sentence_end, tokens = tokenizer.token_to_id(SENTENCE_END), tokenizer.encode(SENTENCE_END).ids
    assert sentence_end is not None
    at = tokens.index(sentence_end)
    most = min(LONGEST_PASSAGE, spec.texts.max_tokens) - (len(tokens) - 1)
    return PassageCutter(sentence_end, tuple(tokens[:at]), tuple(tokens[at + 1 :]), most)


def first_occurrences(tokens: Tokens | list[int]) -> list[int]:
    """Where each distinct token first stands. Only there does it count as one of the text's words."""
    firsts: dict[int, int] = {}
    for at, token in enumerate(tokens):
        firsts.setdefault(token, at)
    return list(firsts.values())
