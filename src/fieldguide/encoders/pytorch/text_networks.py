"""Pretrained text networks."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.word_rows import WORD_LENGTH
from fieldguide.encoders.pytorch.loading import loading, pooled, transformers_model


class TextNetwork(nn.Module):
    """From ``(texts, tokens)`` ids and their attention mask to features and, with a word layer, to words too."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        assert spec.texts is not None
        self.preprocessing, self.has_two_towers = spec.texts, spec.family == "image-text"
        with loading(spec) as folder:
            self.backbone = transformers_model(folder)
            self.dense = nn.Sequential(*(DenseLayer(folder, layer) for layer in spec.texts.dense))
        if self.has_two_towers:
            del self.backbone.vision_model
        elif getattr(self.backbone.config, "is_encoder_decoder", False):
            self.backbone = self.backbone.get_encoder()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if self.has_two_towers:
            mask = None if self.preprocessing.pad_fully else attention_mask
            return pooled(self.backbone.get_text_features(input_ids, mask))
        layer = self.preprocessing.word_layer
        outputs = self.backbone(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=bool(layer))
        hidden, weights = outputs.last_hidden_state, attention_mask.unsqueeze(2)
        match self.preprocessing.pooling:
            case "mean":
                vectors = (hidden * weights).sum(1) / weights.sum(1)
            case "max":
                vectors = hidden.masked_fill(weights == 0, -torch.inf).amax(1)
            case "cls":
                vectors = hidden[:, 0]
            case _:
                vectors = hidden[torch.arange(input_ids.shape[0]), attention_mask.sum(1) - 1]
        features: Tensor = self.dense(vectors)[:, : self.preprocessing.dimensions]
        if layer is None:
            return features
        words = WORD_LENGTH * nn.functional.normalize(outputs.hidden_states[layer], dim=2)
        return features, words.round().to(torch.int8)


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
