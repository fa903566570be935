"""A text encoder's tokenizer."""

import re
import string
from functools import lru_cache
from pathlib import Path
from typing import cast

from tokenizers import Regex, Tokenizer, normalizers

from fieldguide.base.devices import loading_lock
from fieldguide.base.errors import require_extra
from fieldguide.data.encoder_spec import EncoderSpec, TextPreprocessing
from fieldguide.encoders.files import reading

# A token that is put in at the end of every line and sentence, for a text that is read passage by passage.
SENTENCE_END = "\N{SYMBOL FOR RECORD SEPARATOR}"
SPACE_BETWEEN_SENTENCES = r"(?<=[.!?])\s+|[\r\n]\s*"


def new_tokenizer(spec: EncoderSpec) -> Tokenizer:
    """A tokenizer that holds all of the preprocessing, so that it can be saved beside an exported model."""
    assert spec.texts is not None
    with loading_lock(), reading(spec) as folder:
        return _with_preprocessing(_as_saved(folder), spec.texts)


@lru_cache(maxsize=4)
def kept_tokenizer(spec: EncoderSpec) -> Tokenizer:
    """The same one for every caller, so it must not be changed."""
    return new_tokenizer(spec)


def _as_saved(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    library = require_extra("transformers", "torch").AutoTokenizer
    loaded = library.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    return cast(Tokenizer, loaded.backend_tokenizer)


def _with_preprocessing(tokenizer: Tokenizer, preprocessing: TextPreprocessing) -> Tokenizer:
    steps: list[normalizers.Normalizer] = []
    if preprocessing.word_layer is not None:
        steps.append(normalizers.Replace(Regex(SPACE_BETWEEN_SENTENCES), f"{SENTENCE_END} "))
    if prompt := preprocessing.prompt:
        if any(token.content in prompt for token in tokenizer.get_added_tokens_decoder().values() if token.special):
            raise ValueError("its prompt holds a special token")  # those are found before a normalizer runs
        steps.append(normalizers.Prepend(prompt))
    if preprocessing.lower_case:
        steps.append(normalizers.Lowercase())
    if preprocessing.strip_punctuation:
        steps.append(normalizers.Replace(Regex(f"[{re.escape(string.punctuation)}]"), ""))
    if steps:
        tokenizer.normalizer = normalizers.Sequence([*steps, *filter(None, [tokenizer.normalizer])])

    if preprocessing.word_layer is None:
        tokenizer.enable_truncation(preprocessing.max_tokens)
    else:
        tokenizer.no_truncation()
        tokenizer.add_tokens([SENTENCE_END])
    tokenizer.no_padding()
    if preprocessing.pad_fully and (token := preprocessing.pad_token):
        tokenizer.enable_padding(length=preprocessing.max_tokens, pad_id=tokenizer.token_to_id(token), pad_token=token)
    return tokenizer
