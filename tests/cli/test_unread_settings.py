"""A key, a setting or a file that changes the output elsewhere is applied, or refused by name."""

import json
import shutil

import pytest

import gguf_file
from gguf_file import BOOL, FLOAT, I32, STRING, U32, Value
from harness import FIXTURES, digest, refusal, run
from test_folders import Folder


@pytest.fixture
def with_keys(tiny_gguf, tmp_path):
    def write(name, keys):
        model = gguf_file.read(tiny_gguf(name, "F32"))
        model.metadata |= keys
        return model.write(tmp_path / "changed.gguf")

    return write


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("tiny-qwen35", "prism.hadamard.version", Value(U32, 1)),
        ("tiny-llama", "prism.hadamard.weight_names", Value(STRING, ["blk.0.attn_q.weight"])),
        ("tiny-llama", "adapter.type", Value(STRING, "lora")),
        ("tiny-llama", "llama.nextn_predict_layers", Value(U32, 1)),
        ("tiny-llama", "llama.embedding_length_out", Value(U32, 8)),
        ("tiny-gpt2", "gpt2.classifier_free_guidance", Value(BOOL, True)),
        ("tiny-mistral3", "mistral3.realtime_delay_tokens", Value(U32, 6)),
        ("tiny-lfm2", "lfm2.decision.block_count", Value(U32, 1)),
        ("tiny-gpt-oss", "gpt-oss.rope.freq_base_swa", Value(FLOAT, 77.0)),
        ("tiny-gpt-oss", "gpt-oss.rope.dimension_count_swa", Value(U32, 2)),
        ("tiny-gemma3", "gemma3.attention.key_length_swa", Value(U32, 2)),
    ],
)
def test_a_key_is_refused_and_quantizing_keeps_it(with_keys, tmp_path, name, key, value):
    path = with_keys(name, {key: value})
    assert f"key '{key}'" in refusal("complete", "-m", path, "-p", "a", "-n", 1)
    run("quantize", path, tmp_path / "again.gguf", "Q8_0")
    assert f"key '{key}'" in refusal("complete", "-m", tmp_path / "again.gguf", "-p", "a", "-n", 1)


@pytest.mark.parametrize(
    ("name", "architecture", "key", "value"),
    [
        ("tiny-qwen35", "qwen35", "rope.dimension_sections", Value(I32, [1, 0, 0, 1])),
        ("encoders/bert-reranker", "bert", "classifier.activation", Value(STRING, "gelu")),
    ],
)
def test_a_value_is_refused(tmp_path, name, architecture, key, value):
    run("quantize", FIXTURES / name, tmp_path / "m.gguf", "F32")
    model = gguf_file.read(tmp_path / "m.gguf")
    model.metadata[f"{architecture}.{key}"] = value
    assert f"({key})" in refusal("embed", "-m", model.write(tmp_path / "changed.gguf"), "-p", "a")


def test_harmless_keys_change_nothing(with_keys, tiny_gguf):
    plain = tiny_gguf("tiny-gpt-oss", "F32")
    stated = gguf_file.read(plain).metadata
    keys = {
        "gpt-oss.rope.freq_base_swa": stated["gpt-oss.rope.freq_base"],
        "gpt-oss.embedding_length_out": stated["gpt-oss.embedding_length"],
        "gpt-oss.nextn_predict_layers": Value(U32, 0),
        "gpt-oss.classifier_free_guidance": Value(BOOL, False),
        "general.tensor_extra.name": Value(STRING, ["output.weight"]),
        "prism.note": Value(STRING, "a publisher's own"),
    }
    assert digest(with_keys("tiny-gpt-oss", keys)) == digest(plain)


@pytest.mark.parametrize(
    "name",
    [
        "hadamard_packing.json",
        "adapter_config.json",
        "hf_quant_config.json",
        "decision_config.json",
        "joint_head_config.json",
    ],
)
def test_a_file_is_refused_by_quantize_too(tmp_path, name):
    folder = Folder("tiny-qwen35", tmp_path)
    (folder.path / name).write_text("{}")
    assert name in folder.refusal()
    assert name in refusal("quantize", folder.path, tmp_path / "out.gguf", "Q8_0")
    assert not (tmp_path / "out.gguf").exists()


def test_a_folder_with_only_an_adapter_says_so(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    assert "describes an adapter" in refusal("complete", "-m", tmp_path, "-p", "a")


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("tiny-qwen3", "use_bidirectional_attention", True),
        ("tiny-qwen3", "transformers_weights", "other.safetensors"),
        ("tiny-qwen3", "attention_chunk_size", 16),
        ("tiny-qwen3", "per_layer_config", {"0": {"rms_norm_eps": 0.5}}),
        ("tiny-qwen3-moe", "n_group", 2),
        ("tiny-lfm2", "architectures", ["Lfm2BidirectionalModel"]),
        ("encoders/bert-reranker", "classifier_pooling", "mean"),
        ("encoders/bert-reranker", "classifier_activation", "gelu"),
    ],
)
def test_a_setting_is_refused(tmp_path, name, setting, value):
    assert f"'{setting}'" in Folder(name, tmp_path, **{setting: value}).refusal()


def embedding(path, *flags):
    return json.loads(run("embed", "-m", path, "-p", "one two", *flags).stdout)["data"][0]["embedding"]


def test_an_encoder_may_say_that_it_is_one(tmp_path):
    folder = Folder("encoders/bert", tmp_path, is_causal=False, use_bidirectional_attention=True)
    assert embedding(folder.path) == embedding(FIXTURES / "encoders/bert")


def test_the_pooling_of_embedding_config(tmp_path):
    folder = shutil.copytree(FIXTURES / "tiny-qwen3", tmp_path / "model")
    (folder / "embedding_config.json").write_text('{"pooling": "last_token"}')
    assert embedding(folder) == embedding(FIXTURES / "tiny-qwen3", "--pooling", "last")
    (folder / "embedding_config.json").write_text('{"pooling": "max"}')
    assert "embedding_config.json" in refusal("embed", "-m", folder, "-p", "a")


def ids_with(tmp_path, name, text, **settings):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return run("tokenize", "-m", folder, "--ids", "-p", text, status=None)


@pytest.mark.parametrize(
    ("name", "text", "settings", "ids"),
    [
        (
            "encoders/bert",
            "The sea",
            {"tokenizer_class": "BertTokenizer", "do_lower_case": False},
            [2, 1, 35, 55, 51, 3],
        ),
        (
            "encoders/bert",
            "The s\xe9a",
            {"tokenizer_class": "BertTokenizer", "strip_accents": False},
            [2, 111, 1, 3],
        ),
        (
            "encoders/bert",
            "a\u4e2da",
            {"tokenizer_class": "BertTokenizer", "tokenize_chinese_chars": False},
            [2, 1, 3],
        ),
        (
            "encoders/bert",
            "The sea",
            {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": False},
            [2, 111, 35, 55, 51, 3],
        ),
        (
            "tiny-llama-odd",
            "the sea",
            {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False},
            [1, 996, 260, 268, 981, 977],
        ),
    ],
)
def test_tokenizer_config_overrides_as_in_transformers(tmp_path, name, text, settings, ids):
    assert json.loads(ids_with(tmp_path, name, text, **settings).stdout) == ids


def test_a_space_before_byte_level_text_is_refused(tmp_path):
    result = ids_with(tmp_path, "tiny-gpt2", "a", tokenizer_class="GPT2Tokenizer", add_prefix_space=True)
    assert (result.returncode, "'add_prefix_space'" in result.stderr) == (1, True)
