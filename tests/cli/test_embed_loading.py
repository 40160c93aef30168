"""What an encoder's files may look like, and what is refused by name."""

import json
import math
import shutil
import struct

import pytest

import gguf_file
from encoders import FOLDERS, embed
from gguf_file import BOOL, FLOAT, U32, Tensor, Value
from harness import refusal, run

POOLING = "1_Pooling/config.json"


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(FOLDERS / name, tmp_path / name)


@pytest.fixture
def gguf(tmp_path):
    def convert(name):
        run("quantize", FOLDERS / name, tmp_path / "source.gguf", "F32")
        return gguf_file.read(tmp_path / "source.gguf")

    return convert


def change(path, settings):
    """A setting of None is removed."""
    merged = (json.loads(path.read_text()) if path.exists() else {}) | settings
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))


def rename_tensors(folder, rename):
    data = (folder / "model.safetensors").read_bytes()
    end = 8 + struct.unpack("<Q", data[:8])[0]
    table = {rename(name): entry for name, entry in json.loads(data[8:end]).items() if name != "__metadata__"}
    header = json.dumps(table).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data[end:])


@pytest.mark.parametrize(
    ("name", "file", "settings", "words"),
    [
        ("bert", "config.json", {"hidden_act": "relu"}, "'hidden_act'"),
        ("bert", "config.json", {"position_embedding_type": "relative_key"}, "'position_embedding_type'"),
        ("bert", "config.json", {"is_decoder": True}, "'is_decoder'"),
        ("bert", "config.json", {"max_position_embeddings": 200}, "position_embeddings.weight"),
        ("bert", "config.json", {"num_hidden_layers": 1}, "encoder.layer.1."),
        ("bert", POOLING, {"pooling_mode_max_tokens": True}, "'pooling_mode_max_tokens'"),
        ("bert", POOLING, {"pooling_mode_cls_token": True}, "second pooling"),
        ("bert", POOLING, {"pooling_mode_mean_tokens": False}, "names no pooling"),
        ("qwen3", POOLING, {"pooling_mode": "weightedmean"}, "'weightedmean'"),
        ("qwen3", POOLING, {"pooling_mode": ["cls", "mean"]}, "second pooling"),
        ("bert", "sentence_bert_config.json", {"max_seq_length": "long"}, "'max_seq_length'"),
        ("qwen3", "sentence_bert_config.json", {"do_lower_case": True}, "'do_lower_case'"),
        (
            "bert",
            "config_sentence_transformers.json",
            {"default_prompt_name": "query"},
            "'default_prompt_name'",
        ),
        ("bert-reranker", "config.json", {"architectures": ["BertForTokenClassification"]}, "'classifier."),
        ("xlm-roberta-classifier", "config.json", {"pad_token_id": 200}, "'max_position_embeddings'"),
        ("nomic-bert", "config.json", {"prenorm": True}, "'prenorm'"),
        ("nomic-bert", "config.json", {"rotary_emb_fraction": 0.5}, "'rotary_emb_fraction'"),
        ("nomic-bert", "config.json", {"rope_parameters": {"rope_type": "yarn"}}, "'rope_type'"),
        (
            "nomic-bert-moe",
            "config.json",
            {"moe_normalize_expert_weights": True},
            "'moe_normalize_expert_weights'",
        ),
        ("nomic-bert-moe", "config.json", {"num_experts": 3}, "experts.mlp.w1"),
        ("jina-bert", "config.json", {"feed_forward_type": "reglu"}, "'feed_forward_type'"),
    ],
)
def test_a_setting_is_refused_by_name(copy, name, file, settings, words):
    folder = copy(name)
    change(folder / file, settings)
    assert words in refusal("embed", "-m", folder, "-p", "tide")


def test_a_dense_module_or_a_missing_pooling_is_refused(copy):
    folder = copy("bert")
    modules = json.loads((folder / "modules.json").read_text())
    modules.insert(2, {"path": "2_Dense", "type": "sentence_transformers.models.Dense"})
    (folder / "modules.json").write_text(json.dumps(modules))
    assert "'sentence_transformers.models.Dense'" in refusal("embed", "-m", folder, "-p", "tide")
    (folder / POOLING).unlink()
    assert POOLING in refusal("embed", "-m", folder, "-p", "tide")


def test_an_old_checkpoint_without_modules_takes_the_mean(copy):
    def old_name(name):
        name = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
        return name.replace("pooler", "cls.predictions.transform") if "pooler" in name else f"bert.{name}"

    folder = copy("bert")
    rename_tensors(folder, old_name)
    (folder / "modules.json").unlink()
    assert embed(folder, "-c", 150) == embed(FOLDERS / "bert")


def test_the_length_may_come_from_the_tokenizer(copy):
    folder = copy("bert")
    change(folder / "sentence_bert_config.json", {"max_seq_length": None})
    for stated, limit in ((20, 20), (10**30, 160)):
        change(folder / "tokenizer_config.json", {"model_max_length": stated})
        assert f"holds {limit};" in refusal("embed", "-m", folder, "-p", "a " * 200)


@pytest.mark.parametrize("prefixes", [("n_", "rotary_", "layer_norm_epsilon"), ("hidden_", "num_", "rope_")])
def test_nomic_has_two_spellings(copy, prefixes):
    folder = copy("nomic-bert")
    config = folder / "config.json"
    change(config, {key: None for key in json.loads(config.read_text()) if key.startswith(prefixes)})
    assert embed(folder) == embed(FOLDERS / "nomic-bert")


def test_nomic_stops_where_dynamic_rope_would_start(copy):
    folder = copy("nomic-bert")
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 500.0}
    change(folder / "config.json", {"rope_parameters": rope, "max_position_embeddings": 8192})
    assert embed(folder) == embed(FOLDERS / "nomic-bert")
    change(folder / "config.json", {"max_position_embeddings": 20})
    assert "holds 20;" in refusal("embed", "-m", folder, "-c", 99, "-p", "a " * 30)


def test_jinas_code_model_with_its_halves_in_one_matrix(gguf, tmp_path):
    model = gguf("jina-bert-code")
    for layer in range(2):
        up, gate = (
            model.tensors[f"blk.{layer}.ffn_up.weight"],
            model.tensors.pop(f"blk.{layer}.ffn_gate.weight"),
        )
        up.dims, up.data = (32, 128), up.data + gate.data
    assert embed(model.write(tmp_path / "fused.gguf")) == embed(FOLDERS / "jina-bert-code")


@pytest.mark.parametrize(("kept", "activation"), [("cls.output", float), ("cls", math.tanh)])
def test_a_classifier_of_one_matrix_as_llama_cpps_converter_writes_it(gguf, tmp_path, kept, activation):
    model = gguf("bert-reranker")
    del model.metadata["bert.pooling_type"], model.tensors["cls.weight"], model.tensors["cls.bias"]
    weight, bias = (model.tensors.pop(f"cls.output.{suffix}") for suffix in ("weight", "bias"))
    model.tensors |= {f"{kept}.weight": weight, f"{kept}.bias": bias}
    model.metadata["tokenizer.ggml.token_type_count"] = Value(U32, 1)
    types = model.tensors["token_types.weight"]
    types.dims, types.data = (32, 1), types.data[:128]
    path = model.write(tmp_path / "direct.gguf")
    (row,) = embed(path, "--pooling", "cls", "--embd-normalize", -1, text="tide [SEP] in")
    want = activation(sum(x * w for x, w in zip(row, weight.values(), strict=True)) + bias.values()[0])
    assert embed(path, text="tide\tin") == [pytest.approx([want], abs=1e-5)]


@pytest.mark.parametrize(
    ("name", "key", "value", "words"),
    [
        ("bert", "bert.attention.causal", Value(BOOL, True), "attention.causal"),
        ("bert", "bert.attention.layer_norm_epsilon", None, "layer_norm_epsilon"),
        ("bert", "bert.pooling_type", Value(U32, 9), "pooling_type"),
        ("bert", "bert.pooling_type", Value(U32, 4), "'cls.output.weight'"),
        ("bert", "bert.context_length", Value(U32, 161), "'position_embd.weight'"),
        ("bert", "blk.1.attn_v.bias", None, "'blk.1.attn_v.bias'"),
        ("bert", "token_types.weight", None, "'token_types.weight'"),
        ("bert-reranker", "bert.classifier.pooling_type", Value(U32, 1), "classifier.pooling_type"),
        (
            "nomic-bert-moe",
            "nomic-bert-moe.expert_output_bias.1",
            Value(FLOAT, [1.0]),
            "expert_output_bias.1",
        ),
        ("jina-bert-code", "blk.0.attn_q_norm.weight", None, "'blk.0.attn_q_norm.weight'"),
        ("qwen3", "qwen3.attention.causal", Value(BOOL, False), "attention.causal"),
        ("qwen3", "dense_2.weight", Tensor.of((32, 1), [0] * 32), "'dense_2.weight'"),
    ],
)
def test_a_key_or_tensor_is_refused_by_name(gguf, tmp_path, name, key, value, words):
    model = gguf(name)
    table = model.tensors if key.endswith((".weight", ".bias")) else model.metadata
    if value:
        table[key] = value
    else:
        del table[key]
    assert words in refusal("embed", "-m", model.write(tmp_path / "bad.gguf"), "-p", "tide")


def test_damaged_weights_give_an_error_and_no_vectors(gguf, tmp_path):
    model = gguf("bert")
    model.tensors["token_embd_norm.bias"] = Tensor.of((32,), [math.nan] * 32)
    assert "NaN" in refusal("embed", "-m", model.write(tmp_path / "nan.gguf"), "-p", "tide")
