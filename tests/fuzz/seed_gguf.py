#!/usr/bin/env python3
"""Headers of every architecture, with its optional keys and tensors, and of every weight type."""

import itertools
from typing import Any

from bundles import gguf_header, write

from gguf_file import BLOCKS, F16, F32, TOKEN_IDS, Entry

Tensors = dict[str, tuple[int, ...]]
Part = tuple[dict[str, Any], Tensors]  # keys without the architecture's name, and a layer's tensors

# Sizes that differ, so that the mutator can change one of them everywhere.
WIDTH, HEADS, HEAD, HIDDEN, EXPERTS, VOCAB, CONTEXT = 32, 3, 10, 14, 5, 11, 97
TOKENIZER = {
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": ["<unk>", "<s>", "</s>", *"\u2581abcdefg"],
    "tokenizer.ggml.suppress_tokens": [4],
}
KEYS = {
    "block_count": 2,
    "context_length": CONTEXT,
    "embedding_length": WIDTH,
    "feed_forward_length": HIDDEN,
    "attention.head_count": HEADS,
    "attention.head_count_kv": 1,
    "attention.key_length": HEAD,
    "attention.value_length": HEAD,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "attention.scale": 0.0,
}


def norms(names: str, size: int = WIDTH) -> Part:
    return {}, dict.fromkeys(names.split(), (size,))


def biased(*parts: Part) -> Part:
    keys, tensors = join(*parts)
    return keys, tensors | {f"{name}.bias": dims[1:] or dims for name, dims in tensors.items()}


def join(*parts: Part) -> Part:
    return {k: v for keys, _ in parts for k, v in keys.items()}, {
        k: v for _, t in parts for k, v in t.items()
    }


def attention(q: int = HEADS * HEAD, kv: int = HEAD, out: int = HEADS * HEAD) -> Part:
    return {}, {
        "attn_q": (WIDTH, q),
        "attn_k": (WIDTH, kv),
        "attn_v": (WIDTH, kv),
        "attn_output": (out, WIDTH),
    }


def ffn(names: str = "gate up", suffix: str = "", *stack: int, rows: int = HIDDEN) -> Part:
    tensors = {f"ffn_{name}{suffix}": (WIDTH, rows, *stack) for name in names.split()}
    return {}, tensors | {f"ffn_down{suffix}": (HIDDEN, WIDTH, *stack)}


def experts(names: str = "gate up", rows: int = HIDDEN) -> Part:
    keys = {
        "expert_count": EXPERTS,
        "expert_used_count": 2,
        "expert_gating_func": 0,
        "expert_weights_scale": 1.0,
    }
    return join((keys, {"ffn_gate_inp": (WIDTH, EXPERTS)}), ffn(names, "_exps", EXPERTS, rows=rows))


def only(keys: dict[str, Any]) -> Part:
    return keys, {}


ROPE = only({"rope.dimension_count": HEAD, "rope.freq_base": 1e4, "rope.scaling.factor": 2.0})
YARN = only(
    {
        "rope.scaling.type": "yarn",
        "rope.scaling.original_context_length": 16,
        "rope.scaling.yarn_truncate": True,
    }
    | {f"rope.scaling.yarn_{k}": 1.0 for k in ("beta_fast", "beta_slow", "log_multiplier", "attn_factor")}
)
WINDOW = only({"attention.sliding_window": 2, "attention.sliding_window_pattern": 2})
HEAD_NORMS = norms("attn_q_norm attn_k_norm", HEAD)
FUSED: Part = {}, {"attn_qkv": (WIDTH, (HEADS + 2) * HEAD), "attn_output": (HEADS * HEAD, WIDTH)}
BARE = join(ROPE, norms("attn_norm ffn_norm"))
LLAMA = join(BARE, attention())
GEMMA = join(LLAMA, WINDOW, HEAD_NORMS, ffn(), norms("post_attention_norm post_ffw_norm"))
GEMMA4 = join(GEMMA, only({"attention.key_length_swa": HEAD, "attention.value_length_swa": HEAD}))
GEMMA_INPUTS: Part = (
    {"embedding_length_per_layer_input": 13, "attention.shared_kv_layers": 1, "final_logit_softcapping": 9.0}
    | {"attention.sliding_window_pattern": [1, 1]},
    {"inp_gate": (WIDTH, 13), "proj": (13, WIDTH), "post_norm": (WIDTH,), "layer_output_scale": (1,)},
)
GEMMA_EXPERTS = join(
    experts("gate_up", 2 * HIDDEN),
    norms("pre_ffw_norm_2 post_ffw_norm_1 post_ffw_norm_2 ffn_gate_inp.scale"),
    norms("ffn_down_exps.scale", EXPERTS),
)
CONVOLUTION: Part = (
    {"shortconv.l_cache": 4, "attention.head_count_kv": [0, 1]},
    {
        "shortconv.in_proj": (WIDTH, 3 * WIDTH),
        "shortconv.conv": (4, WIDTH),
        "shortconv.out_proj": (WIDTH, WIDTH),
    },
)
DELTA_NET: Part = (
    {"ssm.time_step_rank": 2, "ssm.group_count": 1, "ssm.state_size": 17, "ssm.inner_size": 38}
    | {"ssm.conv_kernel": 4, "full_attention_interval": 2, "nextn_predict_layers": 0},
    {"attn_qkv": (WIDTH, 72), "attn_gate": (WIDTH, 38), "ssm_beta_alpha": (WIDTH, 4), "ssm_conv1d": (4, 72)}
    | {"ssm_dt.bias": (2,), "ssm_a": (2,), "ssm_norm": (19,), "ssm_out": (38, WIDTH)},
)
GATED = join(attention(q=2 * HEADS * HEAD), HEAD_NORMS)
POST_NORMS = join(ROPE, norms("attn_norm post_attention_norm"))
SHARED = join(
    experts(),
    ffn(suffix="_shexp"),
    norms("ffn_gate_inp_shexp"),
    only({"expert_shared_feed_forward_length": HIDDEN}),
)
LAYER_NORM = only({"attention.layer_norm_epsilon": 1e-5})
ENCODER = join(LAYER_NORM, only({"pooling_type": 1}), biased(norms("attn_output_norm layer_output_norm")))
JINA_CODE = join(
    only({"attention.head_count": 2, "attention.head_count_kv": 2, "attention.max_alibi_bias": 8.0}),
    only({"attention.key_length": 16, "attention.value_length": 16}),
    attention(WIDTH, WIDTH, WIDTH),
    biased(norms("attn_q_norm attn_k_norm attn_norm_2")),
    ffn("up", rows=2 * HIDDEN),
)

DECODER_ENDS = norms("output_norm")[1]
ENCODER_ENDS = {"token_types": (WIDTH, 2)} | biased(norms("token_embd_norm"))[1]
POSITIONS = {"position_embd": (WIDTH, CONTEXT)}


def describe(architecture: str, ends: Tensors, *layers: Part) -> tuple[dict[str, Any], list[Entry]]:
    """One layer stands for all alike."""
    tensors, own_keys = {"token_embd": (WIDTH, VOCAB)} | ends, KEYS | join(*layers)[0]
    for i in range(int(own_keys["block_count"])):
        tensors |= {f"blk.{i}.{n}": dims for n, dims in layers[i % len(layers)][1].items()}
    table = [
        Entry(
            n if n.endswith(("bias", ".scale", "ssm_a")) else f"{n}.weight", dims, F16 if dims[1:] else F32, 0
        )
        for n, dims in tensors.items()
    ]
    keys = {f"{architecture}.{key}": value for key, value in own_keys.items()}
    keys |= {"general.architecture": architecture, "general.alignment": 32} | TOKENIZER
    keys |= {
        "general.sampling.temp": 0.5,
        "general.sampling.top_k": 7,
        "tokenizer.chat_template.rerank": "{query}",
    }
    return keys, table


def seed(name: str, ends: Tensors, *layers: Part, split: bool = False) -> None:
    """The name is the architecture's, and perhaps a plus and more."""
    keys, table = describe(name.split("+")[0], ends, *layers)
    files = {"model.gguf": gguf_header(keys, table)}
    if split:
        places = [{"split.no": i, "split.count": 2, "split.tensors.count": len(table)} for i in range(2)]
        files = {
            "model-00001-of-00002.gguf": gguf_header(keys | places[0], table[:5]),
            "model-00002-of-00002.gguf": gguf_header(places[1], table[5:]),
        }
    write(name, files, engine=len(name) % 4 * 20 + len(name) % 2)


def seed_draft_head(
    name: str, model: tuple[str, Part], ends: Tensors, layer: Part, n_scored: int = 0
) -> None:
    keys, table = describe(name.split("+")[0], DECODER_ENDS | ends, layer)
    table += [Entry("d2t", (n_scored,), TOKEN_IDS, 0)] if n_scored else []
    files = {
        "model.gguf": gguf_header(*describe(model[0], DECODER_ENDS, model[1])),
        "head.gguf": gguf_header(keys | {"tokenizer.ggml.mask_token_id": 3}, table),
    }
    write(name, files, filling=2 if n_scored else 0)  # only zeros are tokens of the vocabulary


def seed_types() -> None:
    """One layer with rows of 256, as the K types need."""
    sizes = {"embedding_length": 256, "feed_forward_length": 256, "block_count": 1}
    keys = (
        {f"llama.{k}": v for k, v in (KEYS | sizes).items()} | {"general.architecture": "llama"} | TOKENIZER
    )
    layer = join(LLAMA, ffn())[1]
    tensors = {"token_embd": (WIDTH, VOCAB)} | DECODER_ENDS | {f"blk.0.{n}": d for n, d in layer.items()}
    types = itertools.cycle(BLOCKS)
    for i in range(3):
        wide = {n: tuple(256 if d in (WIDTH, HIDDEN) else d for d in dims) for n, dims in tensors.items()}
        table = [Entry(f"{n}.weight", d, next(types) if d[0] == 256 else F32, 0) for n, d in wide.items()]
        write(f"types-{i}", {"model.gguf": gguf_header(keys, table)}, model=i % 2)


DENSE = join(LLAMA, ffn())
QWEN3 = join(DENSE, HEAD_NORMS)
LFM2_ENDS = norms("token_embd_norm")[1]
seed("llama", DECODER_ENDS | {"output": (WIDTH, VOCAB), "rope_freqs": (HEAD // 2,)}, DENSE)
seed("llama+split", DECODER_ENDS, join(DENSE, WINDOW), split=True)
seed("llama+experts", DECODER_ENDS, join(LLAMA, experts()))
seed("mistral3", DECODER_ENDS, join(DENSE, YARN, only({"attention.temperature_scale": 0.1})))
seed("smollm3", DECODER_ENDS, join(DENSE, only({"attention.rope_pattern": [1, 0]})))
seed("qwen2", DECODER_ENDS, join(BARE, biased(attention()), ffn(), only({"pooling_type": 3})))
seed("qwen3", DECODER_ENDS, QWEN3)
seed("qwen3+rank", DECODER_ENDS | {"cls.output": (WIDTH, 2)}, join(QWEN3, only({"pooling_type": 4})))
seed("qwen3moe", DECODER_ENDS, join(LLAMA, HEAD_NORMS, experts()))
seed(
    "phi3",
    DECODER_ENDS | norms("rope_factors_long rope_factors_short", HEAD // 2)[1],
    join(BARE, FUSED, ffn("up", rows=2 * HIDDEN)),
)
seed(
    "gpt2",
    POSITIONS | biased(norms("output_norm"))[1],
    join(LAYER_NORM, biased(norms("attn_norm ffn_norm"), FUSED, ffn("up"))),
)
seed(
    "gpt-oss",
    DECODER_ENDS,
    join(POST_NORMS, YARN, WINDOW, norms("attn_sinks", HEADS), biased(attention(), experts())),
)
seed("gemma3", DECODER_ENDS, GEMMA)
seed(
    "gemma4",
    DECODER_ENDS
    | {
        "per_layer_token_embd": (26, VOCAB),
        "per_layer_model_proj": (WIDTH, 26),
        "per_layer_proj_norm": (13,),
    },
    join(GEMMA4, GEMMA_INPUTS),
)
seed("gemma4+experts", DECODER_ENDS, join(GEMMA4, GEMMA_EXPERTS))
seed("lfm2", LFM2_ENDS, join(BARE, CONVOLUTION, ffn()), QWEN3)
seed(
    "lfm2moe",
    LFM2_ENDS,
    join(BARE, CONVOLUTION, ffn(), only({"leading_dense_block_count": 1})),
    join(LLAMA, HEAD_NORMS, experts(), norms("exp_probs_b.bias", EXPERTS)),
)
seed("qwen35", DECODER_ENDS, join(POST_NORMS, DELTA_NET, ffn()), join(POST_NORMS, GATED, ffn()))
MTP = join(
    ({"nextn_predict_layers": 1, "full_attention_interval": 1}, {"nextn.eh_proj": (2 * WIDTH, WIDTH)}),
    norms("nextn.enorm nextn.hnorm nextn.shared_head_norm"),
)
seed("qwen35+mtp", DECODER_ENDS, join(POST_NORMS, GATED, ffn()), join(POST_NORMS, GATED, ffn(), MTP))
seed("qwen35moe", DECODER_ENDS, join(POST_NORMS, DELTA_NET, SHARED), join(POST_NORMS, GATED, SHARED))
BERT = join(ENCODER, biased(attention(), ffn("up")))
seed("bert", ENCODER_ENDS | POSITIONS, BERT)
seed(
    "bert+rank",
    ENCODER_ENDS | POSITIONS | biased(({}, {"cls": (WIDTH, WIDTH), "cls.output": (WIDTH, 1)}))[1],
    join(BERT, only({"pooling_type": 4})),
)
seed("nomic-bert", ENCODER_ENDS, join(ENCODER, ROPE, FUSED, ffn()))
seed(
    "nomic-bert-moe",
    ENCODER_ENDS,
    join(ENCODER, ROPE, FUSED, ffn("up"), only({"moe_every_n_layers": 2})),
    join(ENCODER, FUSED, experts("up")),
)
seed("jina-bert-v2", ENCODER_ENDS, join(ENCODER, attention(), ffn()))
seed("jina-bert-v2+code", ENCODER_ENDS, join(ENCODER, JINA_CODE))
EAGLE3 = join(
    DENSE,
    norms("attn_norm_2"),
    (
        {"block_count": 1, "target_layers": [0, 1, 2], "target_hidden_size": WIDTH}
        | {"norm_before_fc": True, "norm_before_residual": True},
        {"attn_q": (2 * WIDTH, HEADS * HEAD), "attn_k": (2 * WIDTH, HEAD), "attn_v": (2 * WIDTH, HEAD)},
    ),
)
EAGLE3_ENDS = {"fc": (3 * WIDTH, WIDTH), "enc.output_norm": (3 * WIDTH,)}
seed_draft_head("eagle3", ("llama", DENSE), EAGLE3_ENDS, EAGLE3)
seed_draft_head("eagle3+d2t", ("llama", DENSE), EAGLE3_ENDS | {"output": (WIDTH, 6)}, EAGLE3, n_scored=6)
DFLASH = join(
    GEMMA,
    norms("attn_sinks", HEADS),
    only({"target_layers": [2], "block_size": 4, "hidden_activation": "gelu", "attention.causal": False}),
    only({"embedding_scale": 2.0, "logit_scale": 2.0, "attention.value_scale": 2.0}),
)
seed_draft_head("dflash", ("llama", DENSE), {"fc": (WIDTH, WIDTH), "enc.output_norm": (WIDTH,)}, DFLASH)
seed_draft_head(
    "gemma4-assistant",
    ("gemma4", GEMMA4),
    {"nextn.pre_projection": (2 * WIDTH, WIDTH), "nextn.post_projection": (WIDTH, WIDTH)},
    join(GEMMA4, only({"embedding_length_out": WIDTH, "nextn_predict_layers": 2})),
)
seed_types()
