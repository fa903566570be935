"""BERT, DINOv2 and SigLIP as ONNX graphs, from the publisher's own files. The tests compare them with transformers.

A graph takes ``images``, or ``input_ids`` and ``attention_mask``, and gives ``features``. With a word layer it also
gives ``words``, the ``(samples, tokens, width)`` vectors of that layer in 8-bit integers.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from fieldguide.base.arrays import Floats
from fieldguide.data.encoder_spec import EncoderSpec, ImagePreprocessing, Kind, TextPreprocessing
from fieldguide.data.word_rows import WORD_LENGTH
from fieldguide.encoders.files import read_json
from fieldguide.encoders.runtime.layers import GELUS, Layers, Weights
from fieldguide.encoders.runtime.nodes import FLOAT, empty_model, image_model

# What transformers takes for a setting that a configuration leaves out.
BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
DEFAULTS = {
    "bert": BASE | {"hidden_act": "gelu", "layer_norm_eps": 1e-12},
    "dinov2": BASE | {"hidden_act": "gelu"},
    "siglip": BASE | {"hidden_act": "gelu_pytorch_tanh"},
}
# Variants that are left to PyTorch: those with other values of these settings, or without a weight of this name.
PLAIN = {"position_embedding_type": "absolute", "is_decoder": False, "use_swiglu_ffn": False, "qkv_bias": True}
PLAIN_WEIGHTS = {
    "bert": "embeddings.LayerNorm.weight",
    "dinov2": "encoder.layer.0.attention.attention.query.weight",
    "siglip": "vision_model.head.probe",
}
# One ONNX file holds 2 GiB.
MOST_WEIGHTS = 5 * 10**8
TOWERS = {"images": "vision_config", "texts": "text_config"}
MASKED = np.array(-1e30, np.float32)


def can_build(spec: EncoderSpec, folder: Path) -> bool:
    model_type = read_json(folder / "config.json").get("model_type")
    weights = Weights(folder)
    if model_type not in DEFAULTS or PLAIN_WEIGHTS[model_type] not in weights or weights.count() > MOST_WEIGHTS:
        return False
    if spec.texts and (spec.texts.dense or spec.texts.dimensions or spec.texts.pooling not in (None, "mean", "cls")):
        return False
    configs = [_config(folder, kind) for kind in TOWERS]
    return all(config["hidden_act"] in GELUS and PLAIN | config == config | PLAIN for config in configs)


def built(spec: EncoderSpec, kind: Kind, folder: Path) -> Any:
    """The ONNX model of the network for this kind of input, in float32."""
    config, weights = _config(folder, kind), Weights(folder)
    if spec.texts and kind == "texts":
        shape = ["samples", spec.texts.max_tokens if spec.texts.pad_fully else "tokens"]
        names = ("input_ids", "attention_mask")
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in names]
        layers = Layers(empty_model(inputs), weights, config)
        features = (_bert if spec.family == "sentence" else _siglip_texts)(layers, spec.texts)
    else:
        assert spec.images is not None
        layers = Layers(image_model(spec.images.size), weights, config)
        features = (_dinov2 if spec.family == "vision" else _siglip_images)(layers, spec.images)
    layers.node("Identity", features, output="features")
    layers.model.graph.output.append(helper.make_tensor_value_info("features", FLOAT, ["samples", None]))
    if spec.word_layer is not None:
        layers.model.graph.output.append(helper.make_tensor_value_info("words", TensorProto.INT8, [None] * 3))
    return layers.model


def _config(folder: Path, kind: str) -> dict[str, Any]:
    config = read_json(folder / "config.json")
    return dict(DEFAULTS[config["model_type"]] | config.get(TOWERS[kind], config))


def _bert(layers: Layers, preprocessing: TextPreprocessing) -> str:
    weights, length = layers.weights, layers.node("Shape", "input_ids", start=1)
    positions = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    words = layers.node("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
    words = layers.node("Add", words, layers.node("Slice", positions, np.array([0]), length))
    tokens = layers.norm(layers.reshaped(words, -1, layers.width), "embeddings.LayerNorm")

    present = layers.node("Cast", "attention_mask", to=FLOAT)
    mask = layers.node("Mul", layers.node("Sub", np.array(1, np.float32), present), MASKED)
    mask = layers.reshaped(mask, -1, 1, 1, length)
    for index in range(layers.config["num_hidden_layers"]):
        name = f"encoder.layer.{index}"
        parts = ("self.query", "self.key", "self.value", "output.dense")
        attended = layers.attention(tokens, length, [weights.layer(f"{name}.attention.{p}") for p in parts], mask)
        tokens = layers.norm(layers.node("Add", tokens, attended), f"{name}.attention.output.LayerNorm")
        change = layers.perceptron(tokens, *(weights.layer(f"{name}.{p}.dense") for p in ("intermediate", "output")))
        tokens = layers.norm(layers.node("Add", tokens, change), f"{name}.output.LayerNorm")
        if index + 1 == preprocessing.word_layer:
            words = layers.reshaped(layers.unit(tokens), -1, length, layers.width)
            step = np.array(1 / WORD_LENGTH, np.float32)
            layers.node("QuantizeLinear", words, step, np.array(0, np.int8), output="words")

    if preprocessing.pooling == "cls":
        return layers.token(tokens, length, 0)
    shares = layers.reshaped(
        layers.node("Div", present, layers.node("ReduceSum", present, np.array([1]))), -1, 1, length
    )
    means = layers.node("MatMul", shares, layers.reshaped(tokens, -1, length, layers.width))
    return layers.reshaped(means, -1, layers.width)


def _dinov2(layers: Layers, preprocessing: ImagePreprocessing) -> str:
    weights = layers.weights
    patches, rows, columns = _patches(layers, preprocessing, "embeddings.patch_embeddings.projection")
    first, positions = np.split(weights["embeddings.position_embeddings"][0], [1])
    side, length = round(len(positions) ** 0.5), 1 + rows * columns
    grid = positions.reshape(side, side, -1)
    positions = np.einsum("ri,cj,ijw->rcw", _bicubic(side, rows), _bicubic(side, columns), grid, optimize=True)
    positions = np.vstack([first + weights["embeddings.cls_token"][0], positions.reshape(length - 1, -1)])
    with_first = layers.node("Pad", patches, np.array([0, 1, 0, 0, 0, 0]))
    tokens = layers.reshaped(layers.node("Add", with_first, positions), -1, layers.width)

    def scaled(layer: str, scale: str) -> tuple[Floats, Floats]:
        weight, bias = weights.layer(layer)
        return weights[scale][:, None] * weight, weights[scale] * bias

    for index in range(count := layers.config["num_hidden_layers"]):
        name = f"encoder.layer.{index}"
        projections = [weights.layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        projections.append(scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1"))
        normed, asking = layers.norm(tokens, f"{name}.norm1"), None
        if index == count - 1:  # only the first token is read
            tokens, asking = layers.token(tokens, length, 0), layers.token(normed, length, 0)
        tokens = layers.node("Add", tokens, layers.attention(normed, length, projections, asking=asking))
        perceptron = weights.layer(f"{name}.mlp.fc1"), scaled(f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1")
        tokens = layers.node("Add", tokens, layers.perceptron(layers.norm(tokens, f"{name}.norm2"), *perceptron))
    return layers.norm(tokens, "layernorm")


def _siglip_images(layers: Layers, preprocessing: ImagePreprocessing) -> str:
    weights, head = layers.weights, "vision_model.head"
    patches, rows, columns = _patches(layers, preprocessing, "vision_model.embeddings.patch_embedding")
    tokens = layers.norm(_siglip_layers(layers, patches, rows * columns, "vision_model"), "vision_model.post_layernorm")

    # One learned token attends to the patches of each image.
    shape = layers.node("Concat", layers.node("Shape", "images", end=1), np.array([layers.width]), axis=0)
    probe = layers.node("Expand", weights[f"{head}.probe"][0], shape)
    joined = (np.split(weights[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    projections = [*zip(*joined, strict=True), weights.layer(f"{head}.attention.out_proj")]
    pooled = layers.attention(tokens, rows * columns, projections, asking=probe)
    return _with_siglip_perceptron(layers, pooled, f"{head}.layernorm", head)


def _siglip_texts(layers: Layers, preprocessing: TextPreprocessing) -> str:
    words = layers.node("Gather", layers.weights["text_model.embeddings.token_embedding.weight"], "input_ids")
    tokens = _siglip_layers(layers, words, preprocessing.max_tokens, "text_model")
    last = layers.norm(layers.token(tokens, preprocessing.max_tokens, -1), "text_model.final_layer_norm")
    return layers.linear(last, *layers.weights.layer("text_model.head"))


def _siglip_layers(layers: Layers, embedded: str, length: int, tower: str) -> str:
    positions = layers.weights[f"{tower}.embeddings.position_embedding.weight"][:length]
    tokens = layers.reshaped(layers.node("Add", embedded, positions), -1, layers.width)
    for index in range(layers.config["num_hidden_layers"]):
        name = f"{tower}.encoder.layers.{index}"
        projections = [layers.weights.layer(f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")]
        attended = layers.attention(layers.norm(tokens, f"{name}.layer_norm1"), length, projections)
        tokens = _with_siglip_perceptron(layers, layers.node("Add", tokens, attended), f"{name}.layer_norm2", name)
    return tokens


def _with_siglip_perceptron(layers: Layers, tokens: str, norm: str, name: str) -> str:
    perceptron = (layers.weights.layer(f"{name}.mlp.{part}") for part in ("fc1", "fc2"))
    return layers.node("Add", tokens, layers.perceptron(layers.norm(tokens, norm), *perceptron))


def _patches(layers: Layers, preprocessing: ImagePreprocessing, name: str) -> tuple[str, int, int]:
    """The ``(images, patches, channels)`` embedded patches, and how many rows and columns they make."""
    mean, std = (255 * np.array(values, np.float32) for values in (preprocessing.mean, preprocessing.std))
    pixels = layers.node("Sub", layers.node("Cast", "images", to=FLOAT), mean)
    weight, bias = layers.weights.layer(name)
    channels_first, patch = layers.node("Transpose", pixels, perm=[0, 3, 1, 2]), weight.shape[2:]
    embedded = layers.node("Conv", channels_first, weight / std[:, None, None], bias, strides=patch)
    rows, columns = (size // side for size, side in zip(preprocessing.size, patch, strict=True))
    by_channel = layers.reshaped(embedded, -1, layers.width, rows * columns)
    return layers.node("Transpose", by_channel, perm=[0, 2, 1]), rows, columns


def _bicubic(old: int, new: int) -> Floats:
    """The ``(new, old)`` matrix that resamples as PyTorch's bicubic interpolation does."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x = np.abs(centres - taps)
    kernel = np.where(x <= 1, (1.25 * x - 2.25) * x**2 + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    return np.asarray(np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1)]), np.float32)
