"""Embed a class table's words, and weigh each class's name against its descriptions."""

from dataclasses import replace

import numpy as np

from fieldguide.base.arrays import Floats, Integers, softmax
from fieldguide.base.errors import InputError
from fieldguide.data.classes import ClassTable
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.names import as_words, is_meaningful
from fieldguide.encoders.descriptions import embed_descriptions, embed_name_words
from fieldguide.encoders.text.readability import unreadable_texts
from fieldguide.head import Head
from fieldguide.model.registry import ClassRegistry

# Before any example. An image-text encoder knows most names better than any description of them.
DESCRIPTION_SHARES = {"image-text": 0.0, "sentence": 0.5}
SHARES_TRIED = (0.0, 0.25, 0.5, 0.75, 1.0)
# Another share must win by this many standard errors. A name is right or wrong for a whole class, so classes count.
SIGNIFICANCE = 2.5
LEAST_GAIN = 0.05
LEAST_CLASSES = 4


def embedded(table: ClassTable, encoder: EncoderSpec | None, device: str, size: int = 0) -> ClassTable:
    """The table with its words embedded. ``size`` is their width, for a table that has none."""
    no_columns = np.empty((len(table), 0), np.float32)
    if encoder is None:
        return replace(table, texts=no_columns, name_texts=no_columns)

    def vectors(texts: list[list[str]], width: int) -> Floats:
        if not any(texts):
            return np.full((len(table), width), np.nan, np.float32)
        return embed_descriptions(encoder, texts, device)

    def prompts(name: str) -> list[str]:
        return [template.replace("{}", name.lower()) for template in table.name_templates]

    if table.by_name:
        names = [[prompt for name in texts for prompt in prompts(name)] for texts in table.descriptions]
        return replace(table, texts=vectors(names, size), name_texts=no_columns)
    if table.description_share is None:
        return replace(table, texts=vectors(table.descriptions, size), name_texts=no_columns)

    described = table.described(np.arange(len(table)))
    names = [
        prompts(as_words(label)) if known and is_meaningful(label) else []
        for label, known in zip(table.labels, described, strict=True)
    ]
    # A description often leaves out what it describes, so the name goes before it.
    descriptions = [
        [f"{name[0].rstrip('.')}. {text}" if name else text for text in texts]
        for name, texts in zip(names, table.descriptions, strict=True)
    ]
    texts = vectors(descriptions, size)
    name_texts = vectors(names, size or texts.shape[1])
    return replace(table, texts=texts, name_texts=name_texts)


def with_name_words(registry: ClassRegistry, rows: Integers, encoder: EncoderSpec | None, device: str) -> ClassRegistry:
    """The registry with the words of these classes' names or, of one that has only a code, of its descriptions."""
    table, old = registry.table, registry.name_words
    if encoder is None or encoder.word_layer is None:
        return registry
    pairs = zip(registry.labels(rows), (table.descriptions[row] for row in rows.tolist()), strict=True)
    names = [as_words(label).lower() if is_meaningful(label) else "".join(texts[:1]) for label, texts in pairs]
    if old is None and not any(names):
        return registry
    new, all_rows = embed_name_words(encoder, names, device), np.arange(len(table))
    old = old or Head.from_prototypes(np.zeros((len(table), len(new.weight)), np.float32))
    return replace(registry, name_words=Head.gather(all_rows, (all_rows[: len(old.bias)], old), (rows, new)))


def require_readable_descriptions(table: ClassTable, unseen_rows: Integers, encoder: EncoderSpec | None) -> None:
    """Refuse a class that has nothing to go by but words in a script that the encoder cannot read."""
    if encoder is None or table.numbers.size or any(map(any, table.categories)):
        return
    for row in unseen_rows.tolist():
        reasons = unreadable_texts(encoder, table.descriptions[row])
        if reasons and len(reasons) == len(table.descriptions[row]):
            raise InputError(f"The class {table.labels[row]!r} has no examples, and {reasons[0]}.")


def with_description_share(registry: ClassRegistry, features: Floats, table_rows: Integers) -> ClassRegistry:
    """The registry whose mix of names and descriptions these examples favour.

    Args:
        registry: Of a shared space, with names beside descriptions.
        features: ``(samples, feature_size)`` unit vectors; there may be none.
        table_rows: ``(samples,)``: their classes.
    """
    assert registry.text_encoder is not None
    scale = registry.similarity_scale or 1
    share = DESCRIPTION_SHARES[registry.text_encoder.family]
    worded = ~np.isnan(registry.table.raw(table_rows).texts[:, 0])
    rows, targets = np.unique(table_rows[worded], return_inverse=True)

    def fit_of(tried: float) -> Floats:
        texts = replace(registry.table, description_share=tried).raw(rows).texts
        return _log_likelihoods(scale * features[worded] @ texts.T, targets)

    if len(rows) >= LEAST_CLASSES:
        default = fit_of(share)
        gains = np.array([fit_of(tried) - default for tried in SHARES_TRIED])
        is_better = gains.mean(1) > SIGNIFICANCE * gains.std(1, ddof=1) / len(rows) ** 0.5 + LEAST_GAIN
        if is_better.any():
            share = SHARES_TRIED[np.where(is_better, gains.mean(1), 0).argmax()]
    return replace(registry, table=replace(registry.table, description_share=share))


def _log_likelihoods(scores: Floats, targets: Integers) -> Floats:
    """Each class's mean, at the best of a few temperatures, and allowing for a tenth of wrong labels."""
    samples, classes = scores.shape
    chances = (softmax(sharpness * scores)[np.arange(samples), targets] for sharpness in (0.25, 0.5, 1, 1.5))
    best = max((np.log(0.9 * own + 0.1 / classes) for own in chances), key=np.sum)
    return np.asarray(np.bincount(targets, best) / np.bincount(targets))
