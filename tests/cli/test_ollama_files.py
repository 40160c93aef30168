"""GGUF files in the layouts of Ollama's converter give the logits of llama.cpp's layout, or are refused."""

import pytest

import gguf_file
from gguf_file import BOOL, FLOAT, I32, STRING, U32, Tensor, Value
from harness import digest, refusal, run

VISION = {name: Tensor.of((4,), [0] * 4) for name in ("v.patch_embd.weight", "mm.norm.weight")}


class File:
    """A tiny model, whose keys go by their names within the architecture."""

    def __init__(self, path, folder):
        self.model, self.path = gguf_file.read(path), folder / "changed.gguf"
        self.architecture = self.model.metadata["general.architecture"].data

    def key(self, name):
        return name if name.startswith(("general.", "tokenizer.")) else f"{self.architecture}.{name}"

    def get(self, name):
        return self.model.metadata[self.key(name)].data

    def set(self, name, kind, data):
        self.model.metadata[self.key(name)] = Value(kind, data)

    def drop(self, *names):
        for name in names:
            del self.model.metadata[self.key(name)]

    def move(self, old, new):
        self.model.metadata[self.key(new)] = self.model.metadata.pop(self.key(old))

    def rename(self, old, new):
        assert any(old in name for name in self.model.tensors)
        self.model.tensors = {name.replace(old, new): t for name, t in self.model.tensors.items()}

    def write(self):
        return self.model.write(self.path)


@pytest.fixture
def load(tiny_gguf, tmp_path):
    return lambda name: File(tiny_gguf(f"tiny-{name}", "F32"), tmp_path)


def text_gemma3(f):
    f.move("rope.freq_base", "rope.global.freq_base")
    f.move("rope.freq_base_swa", "rope.local.freq_base")
    f.set("final_logit_softcapping", FLOAT, 30)


def gemma4(f):
    f.rename("ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale")
    f.model.tensors |= VISION | {"a.conv.weight": Tensor.of((4,), [0] * 4)}


def gptoss(f):
    f.drop("rope.scaling.type", "rope.scaling.yarn_truncate", "expert_feed_forward_length")
    f.model.metadata = {key.replace("gpt-oss.", "gptoss."): v for key, v in f.model.metadata.items()}
    f.set("general.architecture", STRING, "gptoss")
    f.rename("attn_output", "attn_out")
    f.rename("attn_sinks.weight", "attn_sinks")
    f.rename("post_attention_norm", "ffn_norm")


def lfm2(f):
    f.rename("token_embd_norm", "output_norm")
    f.set("feed_forward_length", U32, 48)


def llama(f):
    f.move("rope.dimension_count", "attention.head_dim")
    f.set("rope.dimension_count", U32, f.get("embedding_length") // f.get("attention.head_count"))


def mistral3(f):
    f.move("rope.scaling.yarn_beta_fast", "rope.scaling.beta_fast")
    f.move("rope.scaling.yarn_beta_slow", "rope.scaling.beta_slow")
    f.move("rope.scaling.yarn_log_multiplier", "rope.scaling.mscale_all_dim")
    f.move("rope.scaling.yarn_attn_factor", "rope.scaling.mscale")
    f.move("attention.temperature_scale", "rope.scaling_beta")
    f.model.tensors |= VISION


def qwen35(f):
    n_heads = f.get("attention.head_count_kv")
    f.set("attention.head_count_kv", U32, [n_heads * (not r) for r in f.get("attention.recurrent_layers")])
    f.drop("attention.recurrent_layers", "full_attention_interval")
    f.set("rope.dimension_sections", I32, f.get("rope.dimension_sections")[:3])
    f.rename("ssm_dt.bias", "ssm_dt")
    f.model.tensors |= VISION | {"mtp.fc.weight": Tensor.of((4,), [0] * 4)}


LAYOUTS = {
    "gemma4-moe": gemma4,
    "gpt-oss": gptoss,
    "lfm2": lfm2,
    "llama": llama,
    "mistral3": mistral3,
    "qwen35": qwen35,
    "qwen35-moe": qwen35,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_the_same_logits(load, name):
    f = load(name)
    expected = digest(f.write())
    LAYOUTS[name](f)
    assert digest(f.write()) == expected


def test_experts_keep_their_weights_unnormalised(load):
    f = load("qwen3-moe")
    digests = []
    for is_normalized in (True, False):
        f.set("expert_weights_norm", BOOL, is_normalized)
        digests.append(digest(f.write()))
    f.move("expert_weights_norm", "norm_top_k_prob")
    assert digest(f.write()) == digests[1] != digests[0]


def test_gemma3_has_no_cap_whatever_an_old_file_says(load):
    f = load("gemma3")
    f.drop("final_logit_softcapping")
    expected = digest(f.write())
    text_gemma3(f)
    assert digest(f.write()) == expected


def test_gemma3_with_vision_gets_the_settings_that_its_file_lacks(load):
    f = load("gemma3")
    n_layers = 34  # the 4B's, by which Ollama knows it
    first = {name: t for name, t in f.model.tensors.items() if name.startswith("blk.0.")}
    for layer in range(f.get("block_count"), n_layers):
        f.model.tensors |= {name.replace("blk.0.", f"blk.{layer}."): t for name, t in first.items()}
    f.set("block_count", U32, n_layers)
    f.drop("attention.sliding_window_pattern")
    known = {"rope.freq_base": 1e6, "rope.freq_base_swa": 1e4, "rope.scaling.factor": 8}
    known["attention.layer_norm_rms_epsilon"] = 1e-6
    for key, value in known.items():
        f.set(key, FLOAT, value)
    expected = digest(f.write())

    f.drop(*known, "rope.scaling.type")
    f.set("vision.block_count", U32, 1)
    f.get("tokenizer.ggml.tokens").append("<image_soft_token>")
    f.get("tokenizer.ggml.token_type").append(4)
    f.model.tensors |= VISION
    assert digest(f.write()) == expected
    assert "using the text model only" in run("complete", "-m", f.path, "-p", "a", "-n", 1).stderr


def tokens(path, text):
    return run("tokenize", "-m", path, "-p", text).stdout


def as_gemma(f, architecture):
    f.set("general.architecture", STRING, architecture)
    f.architecture = architecture
    f.set("vision.block_count", U32, 1)
    f.drop("tokenizer.ggml.add_space_prefix")


def test_gemma3_gets_its_turns_and_no_space_before_a_text(load):
    f = load("llama-odd")  # for its SentencePiece vocabulary
    f.get("tokenizer.ggml.tokens")[-1] = "<start_of_turn>"
    f.model.metadata.pop("tokenizer.chat_template", None)
    f.set("tokenizer.ggml.add_space_prefix", BOOL, False)
    expected = tokens(f.write(), "the tide")
    as_gemma(f, "gemma3")
    assert tokens(f.write(), "the tide") == expected
    chat = '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]'
    prompt = run("template", "-m", f.path, stdin=chat).stdout
    assert prompt.endswith("<start_of_turn>user\nBe brief.\n\nHi<end_of_turn>\n<start_of_turn>model\n")


def test_gemma4_merges_by_rank(load):
    f = load("llama-odd")
    f.set("tokenizer.ggml.merges", STRING, ["h e"])
    f.set("tokenizer.ggml.add_space_prefix", BOOL, False)
    by_score = tokens(f.write(), "the tide")
    f.set("tokenizer.ggml.model", STRING, "gemma4")
    by_rank = tokens(f.write(), "the tide")
    as_gemma(f, "gemma4")
    f.set("tokenizer.ggml.model", STRING, "llama")
    f.set("tokenizer.ggml.pre", STRING, "gemma4")
    assert tokens(f.write(), "the tide") == by_rank != by_score


@pytest.mark.parametrize(
    ("name", "layout", "pretokenizer"),
    [("gpt-oss", gptoss, "gpt-4o"), ("lfm2", lfm2, "lfm2"), ("mistral3", mistral3, "tekken")],
)
def test_the_default_pretokenizer_stands_for_the_models_own(load, name, layout, pretokenizer):
    f = load(name)
    layout(f)
    f.set("tokenizer.ggml.pre", STRING, "default")
    converted = f.path.with_name("converted.gguf")
    run("quantize", f.write(), converted, "F32")
    assert gguf_file.read(converted).metadata["tokenizer.ggml.pre"].data == pretokenizer


def test_each_end_token_ends_a_reply(load):
    f = load("llama")
    command = ("complete", "-m", f.write(), "-p", "a", "-n", 4, "--temp", 0)
    assert run(*command).stdout.strip()
    f.set("tokenizer.ggml.eos_token_ids", I32, list(range(len(f.get("tokenizer.ggml.tokens")))))
    f.write()
    assert not run(*command).stdout.strip()


def interleaved(f):
    gptoss(f)
    f.rename("ffn_gate_exps", "ffn_gate_up_exps")


def marked_byte_level(f):
    f.set("tokenizer.ggml.model", STRING, "gpt2")
    f.set("tokenizer.ggml.pre", STRING, "default")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("gpt-oss", interleaved, "interleaves its experts' gates"),
        ("qwen35", lambda f: f.set("ssm.v_head_reordered", BOOL, False), "value heads are in another order"),
        ("mistral3", lambda f: f.set("rope.scaling.mscale", FLOAT, 0.7), "mscale"),
        ("gemma3", lambda f: f.rename("output_norm", "dense.0"), "'gemma-embedding' is not supported"),
        ("llama-odd", marked_byte_level, "without tokenizer.model"),
        ("llama", lambda f: f.model.tensors.update(VISION), "is no part of the llama architecture"),
    ],
)
def test_what_cannot_run_rightly_is_refused(load, name, change, cause):
    f = load(name)
    change(f)
    assert cause in refusal("complete", "-m", f.write(), "-p", "a")
