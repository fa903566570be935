"""The encoders that run without PyTorch, and give the same answers on every machine."""

import json
import logging
import shutil
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from test_int8 import PHOTOS, TEXTS
from test_running import python
from tiny_encoders import SIZES, WORDS

from fieldguide import InputError, embed
from fieldguide.base import threads
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, files, identify
from fieldguide.encoders.identity import PIXELS
from fieldguide.encoders.pipeline import encoder_for
from fieldguide.encoders.pytorch.image_networks import ImageNetwork
from fieldguide.encoders.pytorch.text_networks import TextNetwork
from fieldguide.encoders.runtime.architectures import built, can_build
from fieldguide.encoders.runtime.sessions import new_session

DEEP = SIZES | {"num_hidden_layers": 3}
TEXT = DEEP | {"vocab_size": len(WORDS.split()), "max_position_embeddings": 12}
CONFIGS = {
    "sentence": transformers.BertConfig(**TEXT),
    # Its positions are resampled, as the published model's are, since the tiny processor makes 28 pixels.
    "vision": transformers.Dinov2Config(image_size=49, patch_size=7, **DEEP),
    "siglip": transformers.SiglipConfig(text_config=TEXT, vision_config=DEEP | {"image_size": 32, "patch_size": 8}),
}


def with_random_weights(source, config, folder):
    """Biases and norms too, which a new model leaves at 0 and 1."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(deepcopy(config))
        for weights in model.parameters():
            weights += 0.2 * torch.randn_like(weights)
    model.save_pretrained(shutil.copytree(source, folder))
    return identify(folder), model.eval()


@pytest.mark.parametrize(
    ("name", "kind"), [("sentence", "texts"), ("vision", "images"), ("siglip", "images"), ("siglip", "texts")]
)
def test_a_built_graph_gives_what_transformers_does(encoder, name, kind, tmp_path):
    spec, _ = with_random_weights(encoder(name), CONFIGS[name], tmp_path / name)
    rng = np.random.default_rng(0)
    if kind == "texts":
        mask = np.arange(12) < np.array([[12], [5], [2]])
        feed = {"input_ids": rng.integers(20, size=(3, 12)), "attention_mask": mask.astype(np.int64)}
    else:
        feed = {"images": rng.integers(256, size=(3, *spec.images.size, 3), dtype=np.uint8)}
    network = TextNetwork(spec) if kind == "texts" else ImageNetwork(spec)
    expected = network(**{key: torch.from_numpy(values) for key, values in feed.items()})
    expected, *words = expected if isinstance(expected, tuple) else [expected]
    assert can_build(spec, tmp_path / name)
    session = new_session(built(spec, kind, tmp_path / name).SerializeToString(), 1)
    assert session.run(None, feed)[0] == pytest.approx(expected.detach().numpy(), abs=1e-4)
    if name == "sentence":
        assert session.run(None, feed)[1][mask] == pytest.approx(words[0].numpy()[mask], abs=1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_may_be_stored_in_16_bits_and_in_shards(encoder, dtype, tmp_path):
    spec, model = with_random_weights(encoder("sentence"), CONFIGS["sentence"], tmp_path / "bert")
    expected = embed(TEXTS, spec.id).items
    (tmp_path / "bert/model.safetensors").unlink()
    model.to(dtype).save_pretrained(spec.id, max_shard_size="20KB")
    assert can_build(identify(spec.id), tmp_path / "bert")
    assert embed(TEXTS, spec.id).items == pytest.approx(expected, abs=0.02)


def test_the_words_are_the_distinct_tokens_of_the_middle_layer(encoder, tmp_path):
    spec, model = with_random_weights(encoder("sentence"), CONFIGS["sentence"], tmp_path / "bert")
    layers = model(torch.tensor([[2, 8, 9, 8, 10, 3]]), output_hidden_states=True).hidden_states
    expected = torch.nn.functional.normalize(layers[(len(layers) - 1) // 2][0, [1, 2, 4]])
    assert embed(["please i please want"], spec.id).words.values[:, :-4] == pytest.approx(
        127 * expected.detach().numpy(), abs=1
    )


@pytest.mark.parametrize("setting", [{"hidden_act": "relu"}, {"use_swiglu_ffn": True}, {"qkv_bias": False}])
def test_a_variant_is_left_to_pytorch(encoder, setting, tmp_path):
    config = transformers.Dinov2Config(image_size=28, patch_size=14, **SIZES, **setting)
    spec, _ = with_random_weights(encoder("vision"), config, tmp_path / "variant")
    assert not can_build(spec, tmp_path / "variant")
    assert np.isfinite(encode(spec, Inputs("images", PHOTOS[:2])).items).all()


def test_the_defaults_need_no_pytorch_and_the_rest_name_the_extra(cli, encoder):
    folders = {name: str(encoder(name)) for name in ("wide sentence", "wide vision", "siglip", "timm", "clip")}
    done = python(f"""
from importlib.machinery import PathFinder
find, hidden = PathFinder.find_spec, ("torch", "transformers", "timm", "onnxscript")
PathFinder.find_spec = lambda name, *rest: None if name in hidden else find(name, *rest)
import numpy as np, pytest
import fieldguide
from fieldguide import ZeroShotClassifier as Classifier

folders, photos = {folders}, list(np.random.default_rng(0).integers(256, size=(3, 40, 40, 3), dtype=np.uint8))
for name, X in (("wide sentence", ["buy car", "fix phone", "help"]), ("wide vision", photos), ("siglip", photos)):
    classes = None if name == "wide vision" else ["red", "green", "blue"]
    classifier = Classifier(classes, encoder=folders[name]).fit(X, ["red", "green", "blue"])
    fieldguide.export_onnx(classifier, "m.onnx", allow_samples=True)
for needs_it in (
    lambda: fieldguide.embed(photos, folders["timm"]),
    lambda: fieldguide.embed(["help"], folders["clip"]),
    lambda: fieldguide.embed(["help"], folders["wide sentence"], device="cuda"),
    lambda: Classifier(dict(enumerate(np.eye(3))), "carnet").fit(np.eye(3), [0, 1, 2]),
    lambda: fieldguide.nn,
):
    with pytest.raises(fieldguide.InputError, match=r'pip install "\\.\\[torch\\]"'):
        needs_it()
""")
    assert done.returncode == 0, done.stderr


def test_an_encoder_reads_only_what_it_can_prepare(encoder):
    specs = [PIXELS, identify(encoder("sentence")), identify(encoder("siglip"))]
    read = [[kind for kind in ("features", "images", "texts", "audio") if spec.reads(kind)] for spec in specs]
    assert read == [["images"], ["texts"], ["images", "texts"]]
    assert [EncoderSpec.from_record(json.loads(json.dumps(spec.record()))) for spec in specs] == specs


def test_precision_follows_the_identity_and_is_part_of_the_caches_key(encoder):
    for_cpu, for_gpu = (identify(encoder("wide sentence"), device) for device in ("cpu", "cuda"))
    assert (for_cpu.int8, for_gpu.int8) == ("texts", None)
    keys = [encoder_for(for_cpu, "texts").identity(device) for device in ("cpu", "auto", "cuda")]
    assert keys[0] == keys[1] != keys[2]
    in_integers, in_floats = (encode(spec, Inputs("texts", TEXTS), "cpu").items for spec in (for_cpu, for_gpu))
    assert 1e-4 < np.abs(in_integers - in_floats).max() < 0.03


def test_pytorch_stays_in_float32_whatever_the_processor_has(encoder):
    features, spec = embed(PHOTOS, encoder("timm")).items, identify(encoder("timm"))
    images = np.concatenate([encoder_for(spec, "images")._prepared(photo)[None] for photo in PHOTOS])
    assert features == pytest.approx(ImageNetwork(spec)(torch.from_numpy(images)).detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("lacking", [["tokenizer.json", "tokenizer_config.json"], ["tokenizer.json"], ["config.json"]])
def test_a_partial_download_is_completed_or_refused(encoder, lacking, monkeypatch, tmp_path):
    def download(name, local_files_only=False, **_):
        if is_online and not local_files_only:
            shutil.copytree(encoder("sentence"), snapshot, dirs_exist_ok=True)
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    snapshot = shutil.copytree(encoder("sentence"), tmp_path / tmp_path.name, ignore=lambda *_: lacking)
    saved, is_online = replace(identify(encoder("sentence")), id=f"someone/{tmp_path.name}"), False
    for refused in (lambda: encode(saved, Inputs("texts", TEXTS)), lambda: embed(TEXTS, saved.id)):
        with pytest.raises(InputError, match=r"lacks (its tokenizer|config\.json)"):
            refused()
    is_online = True
    files._snapshot.cache_clear()  # as in a new process
    assert np.isfinite(encode(saved, Inputs("texts", TEXTS)).items).all()


@pytest.mark.parametrize(
    ("contents", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_follow_a_containers_quota(contents, cores, monkeypatch, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("os.environ", environment := {})
    threads.limit_libraries_to_quota()
    assert (threads.usable_cores(), int(environment.pop("OMP_NUM_THREADS", 64))) == (cores, cores)
    assert threads.usable_cores() == cores


def test_tracing_leaves_the_programs_logging_as_it_was(encoder, monkeypatch):
    def export(*_, **__):
        raise torch.onnx.OnnxExporterError

    monkeypatch.setattr(torch.onnx, "export", export)
    logging.disable(logging.DEBUG)
    try:
        with pytest.raises(InputError, match="cannot convert"):
            encoder_for(identify(encoder("timm")), "images").graph()
        assert logging.root.manager.disable == logging.DEBUG
    finally:
        logging.disable(logging.NOTSET)
