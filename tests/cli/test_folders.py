"""Hugging Face folders appear as llama.cpp's converter writes them, and what it drops is kept or refused."""

import json
import math
import shutil
import struct

import pytest

import gguf_file
import views
from harness import FIXTURES, TEXT, digest, refusal, run

CONVERTED = json.loads(views.CONVERTED.read_text())
SLIDING, FULL = "sliding_attention", "full_attention"
YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 64}
WINDOW, PATTERN = "attention.sliding_window", "attention.sliding_window_pattern"


class Folder:
    """A fixture's copy, to change. A setting of `...` is removed."""

    def __init__(self, name, parent, **settings):
        self.path = shutil.copytree(FIXTURES / name, parent / "model")
        config = json.loads((self.path / "config.json").read_text())
        text = config.get("text_config", config)
        text.update(settings)
        for key in [key for key in settings if settings[key] is ...]:
            del text[key]
        (self.path / "config.json").write_text(json.dumps(config))

    def change_tensors(self, change):
        """`change` edits a dict from each name to [dtype, shape, bytes]."""
        path = self.path / "model.safetensors"
        raw = path.read_bytes()
        start = 8 + struct.unpack_from("<Q", raw)[0]
        header = json.loads(raw[8:start])
        del header["__metadata__"]
        tensors = {
            name: [t["dtype"], t["shape"], raw[start:][slice(*t["data_offsets"])]]
            for name, t in header.items()
        }
        change(tensors)
        header, data = {}, b""
        for name, (dtype, shape, values) in tensors.items():
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data + values)]}
            data += values
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + data)
        return self

    def view(self):
        run("quantize", self.path, self.path.parent / "view.gguf", "F32")
        return gguf_file.read(self.path.parent / "view.gguf")

    def refusal(self):
        return refusal("complete", "-m", self.path, "-p", "a", "-n", 1)


@pytest.mark.parametrize("name", CONVERTED)
def test_a_folder_has_the_converters_keys_and_tensors(tiny_gguf, name):
    view, expected = gguf_file.read(tiny_gguf(name, "F32")), CONVERTED[name]
    assert {key: views.keys(view).get(key) for key in expected["keys"]} == expected["keys"]
    assert views.tensors_digest(view) == expected["tensors"]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("tiny-mistral", {"sliding_window": None}, {WINDOW: None}),
        ("tiny-mistral", {"sliding_window": ...}, {WINDOW: 4096, PATTERN: [True, True]}),
        ("tiny-mistral", {"layer_types": [FULL, SLIDING]}, {WINDOW: 40, PATTERN: [False, True]}),
        (
            "tiny-mistral",
            {"model_type": "ministral", "layer_types": [SLIDING, FULL]},
            {PATTERN: [True, False]},
        ),
        ("tiny-mistral3", {"model_type": "mistral", "sliding_window": None}, {"architecture": "mistral3"}),
        ("tiny-qwen2", {"use_sliding_window": False}, {WINDOW: None}),
        ("tiny-qwen2", {"max_window_layers": 0}, {PATTERN: [True, True]}),
        ("tiny-qwen2", {"max_window_layers": 2}, {WINDOW: None}),
        ("tiny-qwen3-moe", {"use_sliding_window": True, "sliding_window": 9}, {WINDOW: 9}),
        ("tiny-qwen3-moe", {"num_experts": ..., "num_local_experts": 6}, {"expert_count": 6}),
        ("tiny-phi3", {"sliding_window": None}, {WINDOW: 0, PATTERN: None}),
        (
            "tiny-phi3",
            {"rope_scaling": {"type": "su", "long_factor": [2] * 6, "short_factor": [1] * 6}},
            {"rope.scaling.attn_factor": pytest.approx(math.sqrt(1.5))},
        ),
        (
            "tiny-qwen3",
            {"rope_parameters": YARN | {"mscale": 2, "mscale_all_dim": 1}},
            {"rope.scaling.yarn_attn_factor": pytest.approx(1.17214733)},
        ),
        (
            "tiny-qwen3",
            {"rope_parameters": {"type": "yarn", "factor": 4}},
            {"rope.scaling.original_context_length": 512, "rope.freq_base": 10000},
        ),
        (
            "tiny-lfm2",
            {"layer_types": ["conv", FULL, "conv"], "full_attn_idxs": None},
            {"attention.head_count_kv": [0, 2, 0]},
        ),
        (
            "tiny-gemma3",
            {
                "rope_scaling": ...,
                "rope_parameters": {
                    FULL: {"rope_type": "linear", "factor": 2, "rope_theta": 7},
                    SLIDING: {"rope_type": "default", "rope_theta": 5},
                },
            },
            {"rope.scaling.factor": 2, "rope.freq_base": 7, "rope.freq_base_swa": 5},
        ),
        (
            "tiny-gemma4-moe",
            {"per_layer_config": ..., "global_head_dim": 32, "num_global_key_value_heads": 1},
            {"attention.head_count_kv": [2, 1], "attention.key_length": 32, "attention.key_length_swa": 16},
        ),
        (
            "tiny-qwen35",
            {"layer_types": ..., "full_attention_interval": 2},
            {"attention.recurrent_layers": [True, False, True]},
        ),
    ],
)
def test_other_spellings_of_settings(tmp_path, name, settings, expected):
    keys = views.keys(Folder(name, tmp_path, **settings).view())
    assert {key: keys.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        *(
            ("tiny-qwen3", {"quantization_config": {"quant_method": m}}, m)
            for m in ("awq", "gptq", "fp8", "mxfp4")
        ),
        ("tiny-qwen3", {"hidden_size": ...}, "'hidden_size' is missing"),
        ("tiny-qwen3", {"intermediate_size": 96}, "'blk.0.ffn_gate.weight' has the shape"),
        ("tiny-qwen3", {"layer_types": [FULL]}, "'layer_types' is not a list of 2"),
        ("tiny-qwen3", {"layer_types": [FULL, "chunked_attention"]}, "chunked_attention"),
        (
            "tiny-qwen3",
            {"layer_types": [FULL, SLIDING], "sliding_window": None},
            "'sliding_window' is missing",
        ),
        ("tiny-qwen3", {"rope_parameters": {FULL: YARN}}, "'full_attention'"),
        ("tiny-qwen3-moe", {"mlp_only_layers": [0]}, "mlp_only_layers"),
        ("tiny-qwen3-moe", {"decoder_sparse_step": 2}, "decoder_sparse_step"),
        ("tiny-qwen3-moe", {"num_experts": 16384}, "lack 'layers.0.mlp.experts.16383.gate_proj.weight'"),
        ("tiny-qwen3-moe", {"num_experts": 16385}, "'num_experts' is 16385, and the most is 16384"),
        ("tiny-qwen3-moe", {"num_experts_per_tok": 7}, "'num_experts_per_tok' is 7"),
        ("tiny-phi3", {"partial_rotary_factor": 0.5}, "'long_factor' is not a list of 4"),
        ("tiny-lfm2", {"conv_bias": True}, "conv_bias"),
        ("tiny-lfm2", {"full_attn_idxs": [-1]}, "full_attn_idxs"),
        ("tiny-lfm2-moe", {"use_expert_bias": False}, "expert_bias' is no part"),
        ("tiny-mistral3", {"model_type": "mistral4"}, "architecture 'mistral4'"),
        ("tiny-gemma3", {"attn_logit_softcapping": 50}, "attn_logit_softcapping"),
        ("tiny-gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("tiny-gemma3", {"hidden_activation": "gelu"}, "hidden_activation"),
        ("tiny-gemma4", {"num_kv_shared_layers": 5}, "num_kv_shared_layers"),
        (
            "tiny-gemma4-moe",
            {"per_layer_config": {"1": {"sliding_window": 3}}},
            "'sliding_window' in 'per_layer",
        ),
        ("tiny-gemma4-moe", {"per_layer_config": {"2": {}}}, "layer '2'"),
        ("tiny-gemma4-moe", {"per_layer_config": {"0": {"head_dim": 8}}}, "layer 0 a 'head_dim'"),
        ("tiny-gpt-oss", {"swiglu_limit": 5.0}, "swiglu_limit"),
        (
            "tiny-gpt-oss",
            {"num_local_experts": 3},
            "gate_up_proj' has the shape [4, 32, 128], expected [3, any, any]",
        ),
        ("tiny-qwen35", {"linear_num_value_heads": 5}, "linear_num_value_heads"),
        ("tiny-qwen35", {"linear_key_head_dim": 8}, "conv1d.weight' has the shape [160, 1, 4]"),
        ("tiny-qwen35-moe", {"num_experts": 3}, "gate_up_proj' has the shape [4, 64, 32]"),
    ],
)
def test_settings_are_refused_by_name(tmp_path, name, settings, words):
    assert words in Folder(name, tmp_path, **settings).refusal()


EXPERT = "model.layers.1.block_sparse_moe.experts.2.w3.weight"
SCALES = "model.layers.0.mlp.experts.down_proj_scales"


@pytest.mark.parametrize(
    ("name", "tensor", "dtype", "shape", "words"),
    [
        ("tiny-mixtral", EXPERT, None, None, "lack"),
        ("tiny-mixtral", EXPERT, "BF16", [32, 64], "has the shape [32, 64], expected [64, 32]"),
        ("tiny-mixtral", EXPERT, "F16", [64, 32], "must have one type"),
        ("tiny-mixtral", EXPERT, "U8", [64, 64], "weight type U8"),
        ("tiny-gpt-oss-mxfp4", SCALES, None, None, "lack"),
        ("tiny-gpt-oss-mxfp4", SCALES, "U8", [4, 64, 1], "expected [4, 32, 2]"),
        ("tiny-gpt-oss-mxfp4", SCALES, "F16", [4, 32, 1], "expected U8"),
        ("tiny-gemma4", "model.language_model.layers.2.layer_scalar", None, None, "lack"),
    ],
)
def test_tensors_are_refused_by_name(tmp_path, name, tensor, dtype, shape, words):
    def change(tensors):
        values = tensors.pop(tensor)[2]
        if dtype:
            tensors[tensor] = [dtype, shape, values]

    message = Folder(name, tmp_path).change_tensors(change).refusal()
    assert words in message
    assert tensor[tensor.index("layers") :] in message


@pytest.mark.parametrize(
    ("name", "old", "new", "parts"),
    [
        ("tiny-mixtral", "block_sparse_moe", "mlp", ("w1", "w3", "w2")),
        ("tiny-lfm2-moe", "feed_forward", "feed_forward", ("w1", "w3", "w2")),
        ("tiny-qwen3-moe", "mlp", "mlp", ("gate_proj", "up_proj", "down_proj")),
    ],
)
def test_fused_experts_appear_like_separate_ones(tmp_path, name, old, new, parts):
    def fuse(tensors):
        for router in [key for key in tensors if key.endswith(f"{old}.gate.weight")]:
            layer, n_experts = router.removesuffix(f"{old}.gate.weight"), tensors[router][1][0]
            tensors[f"{layer}{new}.gate.weight"] = tensors.pop(router)
            for fused, own in (("gate_up_proj", parts[:2]), ("down_proj", parts[2:])):
                each = [
                    tensors.pop(f"{layer}{old}.experts.{i}.{p}.weight") for i in range(n_experts) for p in own
                ]
                shape = [n_experts, each[0][1][0] * len(own), each[0][1][1]]
                tensors[f"{layer}{new}.experts.{fused}"] = ["BF16", shape, b"".join(t[2] for t in each)]

    assert (
        views.tensors_digest(Folder(name, tmp_path).change_tensors(fuse).view()) == CONVERTED[name]["tensors"]
    )


def test_lfm2_vl_is_read_as_lfm2(tmp_path):
    def nest(tensors):
        for name in list(tensors):
            tensors[name.replace("model.", "model.language_model.", 1)] = tensors.pop(name)
        tensors["model.vision_tower.head.probe"] = ["I64", [], bytes(8)]

    folder = Folder("tiny-lfm2", tmp_path).change_tensors(nest)
    config = folder.path / "config.json"
    config.write_text(json.dumps({"model_type": "lfm2_vl", "text_config": json.loads(config.read_text())}))
    assert views.tensors_digest(folder.view()) == CONVERTED["tiny-lfm2"]["tensors"]


def test_a_multimodal_folder_says_what_it_leaves_out(tmp_path):
    result = run("perplexity", "-m", FIXTURES / "tiny-gemma4", "-f", TEXT, "-c", 20, "--chunks", 1)
    assert "text model only; left out: vision, audio" in result.stderr
    result = run("quantize", FIXTURES / "tiny-qwen35", tmp_path / "out.gguf", "Q8_0")
    assert "left out: vision, multi-token prediction" in result.stderr
    assert "left out: vision" in run("info", "-m", FIXTURES / "tiny-gemma3").stdout
    assert "left out" not in run("complete", "-m", FIXTURES / "tiny-qwen3", "-p", "a", "-n", 1).stderr


def test_sampling_defaults_are_kept(tmp_path):
    folder = Folder("tiny-qwen3", tmp_path)
    settings = folder.path / "generation_config.json"
    settings.write_text(
        '{"temperature": 0.5, "top_k": 20, "top_p": 1, "min_p": null, "repetition_penalty": 1.25}'
    )
    prefix = "general.sampling."
    kept = {k.removeprefix(prefix): v for k, v in folder.view().metadata.items() if k.startswith(prefix)}
    assert kept == {
        "temp": gguf_file.Value(gguf_file.FLOAT, 0.5),
        "top_k": gguf_file.Value(gguf_file.I32, 20),
        "top_p": gguf_file.Value(gguf_file.FLOAT, 1),
        "penalty_repeat": gguf_file.Value(gguf_file.FLOAT, 1.25),
    }
    settings.write_text('{"top_k": "many"}')
    assert "generation_config.json: 'top_k'" in folder.refusal()


def test_suppressed_tokens_are_never_picked_but_keep_their_scores(tmp_path):
    def complete(model, *flags):
        return run("complete", "-m", model, "-p", "The mill at the bend", "-n", 10, "-s", 1, *flags).stdout

    original, folder = FIXTURES / "tiny-llama-odd", Folder("tiny-llama-odd", tmp_path)
    settings = folder.path / "generation_config.json"
    settings.write_text('{"suppress_tokens": [752, 258883]}')  # " day", and an id outside the vocabulary
    view = folder.view()
    assert view.metadata["tokenizer.ggml.suppress_tokens"] == gguf_file.Value(gguf_file.I32, [752, 258883])
    assert " day" in complete(original, "--temp", 0)
    for flags in (("--temp", 0), ("--temp", 0.5, "--top-k", 0, "--typical", 0.9, "--repeat-penalty", 2)):
        want = complete(original, *flags, "-l", "752-inf")
        assert complete(folder.path, *flags) == complete(tmp_path / "view.gguf", *flags) == want
    assert digest(folder.path) == digest(original)
    for bad in ("752", "[-1]", '["a"]'):
        settings.write_text(f'{{"suppress_tokens": {bad}}}')
        assert "generation_config.json: 'suppress_tokens'" in folder.refusal()


def test_yarns_factor_for_vllm_is_ignored_as_in_transformers(tmp_path):
    inverse = 1 / (1 + 0.1 * math.log(float(str(YARN["factor"]))))
    rope = YARN | {"rope_theta": 1000.0, "attn_factor": inverse}
    model = Folder("tiny-qwen3", tmp_path, rope_parameters=rope).view()
    want = digest(FIXTURES / "tiny-qwen3")
    assert digest(tmp_path / "view.gguf") == want
    for stated, is_ignored in ((inverse, True), (0.9, False)):
        model.metadata["qwen3.rope.scaling.yarn_attn_factor"] = gguf_file.Value(gguf_file.FLOAT, stated)
        assert (digest(model.write(tmp_path / "converted.gguf")) == want) == is_ignored


def test_named_templates_in_files_are_kept(tmp_path):
    folder = Folder("tiny-qwen3", tmp_path)
    (folder.path / "chat_template.jinja").write_text("plain")
    named = folder.path / "additional_chat_templates"
    named.mkdir()
    for name in ("tool_use.jinja", "rag.jinja", "notes.txt"):
        (named / name).write_text(f"from {name}")
    prefix = "tokenizer.chat_template"
    kept = {k.removeprefix(prefix): v.data for k, v in folder.view().metadata.items() if k.startswith(prefix)}
    assert kept == {
        "": "plain",
        ".rag": "from rag.jinja",
        ".tool_use": "from tool_use.jinja",
        "s": ["rag", "tool_use"],
    }
