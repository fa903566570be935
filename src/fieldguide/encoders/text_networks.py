"""Pretrained text networks."""

from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fieldguide.base.arrays import Floats, unit_rows
from fieldguide.data.inputs import EncoderSpec
from fieldguide.encoders.loading import loading, placement, pooled, transformers_model
from fieldguide.encoders.tokenizing import new_tokenizer


class TextNetwork(nn.Module):
    """From ``(texts, tokens)`` ids and their attention mask to features."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.preprocessing, self.has_two_towers = spec.preprocessing, spec.family == "image-text"
        with loading(spec) as folder:
            self.backbone = transformers_model(folder)
            self.tokenizer = new_tokenizer(spec)
            self.dense = nn.Sequential(*(DenseLayer(folder, layer) for layer in spec.preprocessing.get("dense", [])))
        if self.has_two_towers:
            del self.backbone.vision_model
        elif getattr(self.backbone.config, "is_encoder_decoder", False):
            self.backbone = self.backbone.get_encoder()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        if self.has_two_towers:
            return pooled(
                self.backbone.get_text_features(ids, None if self.preprocessing["pad_fully"] else mask)
            ).float()
        hidden, weights = self.backbone(input_ids=ids, attention_mask=mask).last_hidden_state, mask.unsqueeze(2)
        match self.preprocessing["pooling"]:
            case "mean":
                vectors = (hidden.float() * weights).sum(1) / weights.sum(1)
            case "max":
                vectors = hidden.masked_fill(weights == 0, -torch.inf).amax(1)
            case "cls":
                vectors = hidden[:, 0]
            case _:
                vectors = hidden[torch.arange(ids.shape[0]), mask.sum(1) - 1]
        features: Tensor = self.dense(vectors.float())[:, : self.preprocessing.get("dimensions")]
        return features


class TextRunner:
    """Runs a text network on lists of strings, and returns unit vectors.

    A long text is cut at the network's limit. A model of format 1 was trained on the mean of all its windows instead.
    """

    def __init__(self, spec: EncoderSpec, device: str, exact: bool) -> None:
        self.device, dtype = placement(device, exact)
        self.network = TextNetwork(spec).to(self.device)
        self.network.backbone.to(dtype)
        self.tokens_at_once = 768 * torch.get_num_threads() if self.device.type == "cpu" else 32768

    def __call__(self, texts: list[str]) -> Floats:
        encodings = self.network.tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])
        windows = list(enumerate(encodings))
        if not self.network.preprocessing.get("truncate"):
            windows += [(row, window) for row, encoding in enumerate(encodings) for window in encoding.overflowing]
        windows.sort(key=lambda item: len(item[1]))
        rows, vectors = [], []
        for length, alike in groupby(windows, key=lambda item: len(item[1])):  # so no batch needs padding
            group, step = list(alike), max(1, self.tokens_at_once // max(length, 1))
            for batch in (group[start : start + step] for start in range(0, len(group), step)):
                ids = torch.tensor([window.ids for _, window in batch], device=self.device)
                mask = torch.tensor([window.attention_mask for _, window in batch], device=self.device)
                with torch.inference_mode():
                    features = nn.functional.normalize(self.network(ids, mask)) * mask.sum(1, keepdim=True)
                rows += [row for row, _ in batch]
                vectors.append(features.cpu().numpy())
        sums = np.zeros((len(texts), vectors[0].shape[1]), np.float32)
        np.add.at(sums, rows, np.concatenate(vectors))
        return unit_rows(sums)


@lru_cache(maxsize=2)
def text_network(spec: EncoderSpec, device: str, exact: bool) -> TextRunner:
    """The encoder's runner, kept for the next call."""
    return TextRunner(spec, device, exact)


class DenseLayer(nn.Module):
    """sentence-transformers' ``Dense`` module, after the ``Normalize`` that may come before it."""

    def __init__(self, folder: Path, layer: dict[str, Any]) -> None:
        super().__init__()
        self.layer, weights = layer, load_file(folder / layer["path"] / "model.safetensors")
        outputs, inputs = weights["linear.weight"].shape
        self.linear = nn.Linear(inputs, outputs, bias="linear.bias" in weights)
        self.residual = nn.Linear(inputs, outputs, bias=False) if "residual.weight" in weights else nn.Identity()
        self.load_state_dict(weights)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.layer.get("normalize_first"):
            vectors = nn.functional.normalize(vectors)
        outputs: Tensor = self.linear(vectors)
        if self.layer["tanh"]:
            outputs = outputs.tanh()
        return outputs + self.residual(vectors) if self.layer.get("residual") else outputs
