"""Writes a tiny Llama model that says what a test wants it to.

    write(path, ["<think>", "Hm.", "</think>", " Bee", b"\\xff"], cues={"SUNNY": "It is sunny."})

A script is a list of pieces, each of which is one token. A plain string is cut before spaces and around
control tokens. The model continues the longest start of its script that the text ends with, so it usually
begins at the beginning, and then it says `eos`. That holds at any usual temperature.

Once the text holds one of the `cues` anywhere, that cue's script counts; of several, the one listed last.
Where a grammar rules out the scripted token, the model prefers those that bring JSON to an end.

Pieces, cues and `words` are single tokens in a prompt too. Other text takes a token for each byte.
"""

import array
import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import synth_model
from gguf_file import BOOL, F32, Gguf, Tensor, Value
from synth_model import Shape, typed

Piece = str | bytes
Script = str | Sequence[Piece]
Rules = dict[tuple[int, tuple[int, ...]], int]  # from a script's number and the last tokens to the next one

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CLOSERS = ('"', "}", "]", "0")
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
SPACE = "\u2581"  # with this among the `words`, a text's spaces come back from its tokens

# A row holds a one, then the bits of its token, and of the script that this is a cue for, as 1 and -1. Each
# head of attention copies such bits from one earlier token, and each unit of the FFN detects one rule.
ONE, TOKEN, N_TOKEN_BITS, CUE, N_CUE_BITS = 0, 1, 12, 13, 8
COPIES = CUE + N_CUE_BITS
HEAD_SIZE, N_ROTATED, ROPE_BASE = 32, 24, 10000.0
SHARPNESS = 50.0
EPSILON = 1e8  # so large that a norm only scales


class Vocabulary:
    def __init__(self, control: Sequence[str]) -> None:
        self.kinds = {b"<unk>": UNKNOWN} | {name.encode(): CONTROL for name in control}
        self.kinds |= {bytes([byte]): BYTE for byte in range(256)}
        self.control = sorted(control, key=len, reverse=True)

    def token(self, piece: Piece) -> int:
        raw = piece.encode() if isinstance(piece, str) else piece
        self.kinds.setdefault(raw, NORMAL if piece == SPACE else USER_DEFINED)
        return list(self.kinds).index(raw)

    def tokens(self, script: Script) -> list[int]:
        if isinstance(script, str):
            script = re.split(f"({'|'.join(map(re.escape, self.control))})|(?= )", script)
        return [self.token(piece) for piece in script if piece]

    def spellings(self) -> list[str]:
        return [
            f"<0x{raw[0]:02X}>" if kind == BYTE else raw.decode(errors="surrogateescape")
            for raw, kind in self.kinds.items()
        ]


class Matrix:
    def __init__(self, dims: tuple[int, ...]) -> None:
        self.dims = dims
        self.values = array.array("f", bytes(4 * math.prod(dims)))

    def add(self, row: int, first_column: int, *values: float) -> None:
        for i, value in enumerate(values, row * self.dims[0] + first_column):
            self.values[i] += value


def bits(number: int, n_bits: int, scale: float = 1) -> list[float]:
    return [scale if number >> i & 1 else -scale for i in range(n_bits)]


def memory_needed(script: list[int]) -> int:
    """The tokens that tell its places apart, and more, lest the end of a prompt pass for one of them."""
    pasts = [(script[:i][::-1], token) for i, token in enumerate(script)]
    pairs = ((a, b) for (a, x), (b, y) in itertools.combinations(pasts, 2) if x != y)
    return 3 + max((len(os.path.commonprefix(pair)) for pair in pairs), default=0)


def copied(lag: int) -> int:
    """Where a row has the bits of the token `lag` places back. In the place of lag 0 it has the script's."""
    return COPIES + lag * N_TOKEN_BITS


def set_attention(weights: dict[str, Matrix], memory: int) -> None:
    q, k, v, out = (weights[f"blk.0.attn_{name}"] for name in ("q", "k", "v", "output"))
    gain = SHARPNESS * math.sqrt(HEAD_SIZE)
    for i in range(N_TOKEN_BITS + N_CUE_BITS):
        v.add(i, TOKEN + i, 1)
    # The first head looks at the cue with the highest number.
    q.add(N_ROTATED, ONE, gain)
    k.add(N_ROTATED, CUE, *(2.0 ** (i - 1) for i in range(N_CUE_BITS)))
    for i in range(N_CUE_BITS):
        out.add(copied(0) + i, N_TOKEN_BITS + i, 1)
    # Each other head has its query turned back by its lag, so that RoPE aligns it with that key alone.
    for i in range(0, N_ROTATED, 2):
        k.add(i, ONE, 1)
        for lag in range(1, memory):
            angle = -lag * ROPE_BASE ** (-i / N_ROTATED)
            q.add(lag * HEAD_SIZE + i, ONE, gain * math.cos(angle))
            q.add(lag * HEAD_SIZE + i + 1, ONE, gain * math.sin(angle))
    for lag, i in itertools.product(range(1, memory), range(N_TOKEN_BITS)):
        out.add(copied(lag) + i, lag * HEAD_SIZE + i, 1)


def set_rules(weights: dict[str, Matrix], rules: Rules, places: dict[int, int]) -> None:
    gate, up, down = (weights[f"blk.0.ffn_{name}"] for name in ("gate", "up", "down"))
    for unit, ((number, past), token) in enumerate(rules.items()):
        gate.add(unit, ONE, SHARPNESS * (1 - N_CUE_BITS - N_TOKEN_BITS * len(past)))
        gate.add(unit, copied(0), *bits(number, N_CUE_BITS, SHARPNESS))
        for lag, earlier in enumerate(reversed(past)):
            gate.add(unit, copied(lag) if lag else TOKEN, *bits(earlier, N_TOKEN_BITS, SHARPNESS))
        up.add(unit, ONE, 1 / SHARPNESS)
        down.add(places[token], unit, 1)
        if past:  # it overrules the next shorter rule that fits
            shorter = next(key for i in range(len(past)) if (key := (number, past[i + 1 :])) in rules)
            down.add(places[rules[shorter]], unit, -1)


def write(
    path: Path,
    script: Script,
    cues: Mapping[str, Script] | None = None,
    *,
    template: str | None = CHATML,
    control: Sequence[str] = ("<|im_start|>", "<|im_end|>"),
    words: Sequence[str] = (),
    bos: str = "<s>",
    eos: str = "<|im_end|>",
    adds_bos: bool = False,
) -> Path:
    """`control` lists the control tokens besides `bos` and `eos`."""
    cues = cues or {}
    vocabulary = Vocabulary([bos, eos, *control])
    scripts = [[*vocabulary.tokens(s), vocabulary.token(eos)] for s in (script, *cues.values())]
    numbers = {vocabulary.token(cue): number for number, cue in enumerate(cues, 1)}
    vocabulary.tokens(words)
    n_tokens = len(vocabulary.kinds)
    assert n_tokens <= 2**N_TOKEN_BITS
    assert len(scripts) <= 2**N_CUE_BITS

    memory = max(map(memory_needed, scripts))
    rules = {
        (number, tuple(tokens[:i][-memory:])): token
        for number, tokens in enumerate(scripts)
        for i, token in enumerate(tokens)
    }
    places = {token: i for i, token in enumerate(sorted(set(rules.values())), copied(memory))}
    width, n_units = (n + -n % 32 for n in (copied(memory) + len(places), len(rules)))
    shape = Shape("llama", 1, width, n_units, memory, 1, HEAD_SIZE, n_tokens, tied=False)
    weights = {name.removesuffix(".weight"): Matrix(dims) for name, dims in synth_model.tensors(shape)}
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        weights[name].add(0, 0, *[math.sqrt(EPSILON)] * width)
    for token in range(n_tokens):
        row = (1, *bits(token, N_TOKEN_BITS), *bits(numbers.get(token, 0), N_CUE_BITS))
        weights["token_embd"].add(token, ONE, *row)
    set_attention(weights, memory)
    set_rules(weights, rules, places)
    for token, place in places.items():
        weights["output"].add(token, place, 80)
    for rank, closer in enumerate((eos, *CLOSERS)):
        weights["output"].add(vocabulary.token(closer), ONE, 40 - 5 * rank)

    keys = synth_model.metadata("scripted", shape, "f16") | {
        "general.name": "scripted",
        "general.file_type": 0,
        "llama.attention.layer_norm_rms_epsilon": EPSILON,
        "llama.rope.dimension_count": N_ROTATED,
        "llama.rope.freq_base": ROPE_BASE,
        "tokenizer.ggml.tokens": vocabulary.spellings(),
        "tokenizer.ggml.token_type": list(vocabulary.kinds.values()),
        "tokenizer.ggml.bos_token_id": vocabulary.token(bos),
        "tokenizer.ggml.eos_token_id": vocabulary.token(eos),
        "tokenizer.chat_template": template,
    }
    model = Gguf({key: typed(data) for key, data in keys.items() if data is not None})
    model.metadata["tokenizer.ggml.add_bos_token"] = Value(BOOL, adds_bos)
    model.metadata["tokenizer.ggml.add_space_prefix"] = Value(BOOL, False)
    model.tensors = {f"{name}.weight": Tensor(m.dims, F32, m.values.tobytes()) for name, m in weights.items()}
    return model.write(path)
