"""A text encoder's tokenizer."""

import re
import string
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers

from fieldguide.data.inputs import EncoderSpec
from fieldguide.encoders.files import reading


def new_tokenizer(spec: EncoderSpec) -> Tokenizer:
    """A tokenizer that holds all of the preprocessing, so that it can be saved beside an exported model."""
    with reading(spec) as folder:
        return _with_preprocessing(_as_saved(folder), spec.preprocessing)


def _as_saved(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True).backend_tokenizer


def _with_preprocessing(tokenizer: Tokenizer, preprocessing: dict[str, Any]) -> Tokenizer:
    steps: list[normalizers.Normalizer] = []
    if prompt := preprocessing.get("prompt"):
        if any(token.content in prompt for token in tokenizer.get_added_tokens_decoder().values() if token.special):
            raise ValueError("its prompt holds a special token")  # those are found before a normalizer runs
        steps.append(normalizers.Prepend(prompt))
    if preprocessing["lower_case"]:
        steps.append(normalizers.Lowercase())
    if preprocessing.get("strip_punctuation"):
        steps.append(normalizers.Replace(Regex(f"[{re.escape(string.punctuation)}]"), ""))
    if steps:
        tokenizer.normalizer = normalizers.Sequence([*steps, *filter(None, [tokenizer.normalizer])])

    tokenizer.enable_truncation(preprocessing["max_tokens"])
    tokenizer.no_padding()
    if preprocessing["pad_fully"]:
        token = preprocessing["pad_token"]
        tokenizer.enable_padding(
            length=preprocessing["max_tokens"], pad_id=tokenizer.token_to_id(token), pad_token=token
        )
    return tokenizer
