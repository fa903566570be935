"""Real architectures with few, random weights, in the folder layouts that the hub uses. No test needs a network."""

import json

import pytest

WORDS = "[PAD] [UNK] [CLS] [SEP] a photo of . please i want to my the now help buy sell fix find car house phone"
WORDS += " red green blue grey left middle right top"
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
# Wide enough to run in 8-bit integers.
WIDE = SIZES | {"hidden_size": 256, "intermediate_size": 320}
IMAGES = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4], "resample": 3}


def _write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").parent.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(content))


def _tokenizer(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS.split())}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    _write(folder, tokenizer_config={"pad_token": "[PAD]"})


def _timm(folder):
    import timm
    from safetensors.torch import save_file

    model = timm.create_model("resnet10t", num_classes=3)
    for module in model.modules():
        if hasattr(module, "running_var"):  # so that folding batch norm has something to get wrong
            module.running_var.uniform_(0.5, 2)
            module.weight.data.uniform_(0.5, 1)
    save_file(model.state_dict(), folder / "model.safetensors")
    images = {
        "input_size": [3, 32, 32],
        "crop_pct": 0.8,
        "interpolation": "bilinear",
        "mean": [0.5] * 3,
        "std": [0.25] * 3,
    }
    _write(folder, config={"architecture": "resnet10t", "num_classes": 3, "pretrained_cfg": images})


def _vision(folder, sizes=SIZES):
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(image_size=28, patch_size=14, **sizes)).save_pretrained(folder)
    crop = {"size": {"shortest_edge": 32}, "do_center_crop": True, "crop_size": {"height": 28, "width": 28}}
    _write(folder, preprocessor_config=IMAGES | crop)


def _two_towers(folder, kind):
    import transformers

    text = SIZES | {"vocab_size": len(WORDS.split()), "max_position_embeddings": 12}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = getattr(transformers, f"{kind}Config")(
        text_config=text, vision_config=SIZES | {"image_size": 32, "patch_size": 16}
    )
    getattr(transformers, f"{kind}Model")(config).save_pretrained(folder)
    _write(folder, preprocessor_config=IMAGES | {"size": {"height": 32, "width": 32}})
    _tokenizer(folder)


def _sentence(folder, sizes=SIZES):
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(vocab_size=len(WORDS.split()), max_position_embeddings=16, **sizes))
    model.embeddings.word_embeddings.weight.data *= 20  # words matter more than positions, as after training
    model.save_pretrained(folder)
    _tokenizer(folder)
    modules = [{"path": "", "type": "x.Transformer"}, {"path": "1_Pooling", "type": "x.Pooling"}]
    _write(folder, modules=modules, **{"1_Pooling/config": {"pooling_mode_mean_tokens": True}})


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A function from a family's name to a folder, built on first use."""
    import torch

    builders = {"timm": _timm, "vision": _vision, "sentence": _sentence}
    builders |= {"clip": lambda at: _two_towers(at, "CLIP"), "siglip": lambda at: _two_towers(at, "Siglip")}
    builders |= {"wide sentence": lambda at: _sentence(at, WIDE), "wide vision": lambda at: _vision(at, WIDE)}
    root = tmp_path_factory.mktemp("encoders")

    def built(name):
        if not (root / name).exists():
            (root / name).mkdir()
            with torch.random.fork_rng():
                torch.manual_seed(0)
                builders[name](root / name)
        return root / name

    return built
