"""Makes a synthetic model's MTP head right at a chosen rate, at the cost of a real head.

The layers add nothing and the head passes the embedding on, so both choose by the last token's embedding
alone. The output norms give its first half to the model and its second half to the head. Each half is copied
from the output matrix's row of the token to be chosen. The prompt's last token thus starts one of several
fixed texts, each with its own rate. No token comes twice in them, so lookup guesses nothing.
"""

import random
import struct
from typing import NamedTuple

from gguf_file import BLOCKS, Entry
from synth_blocks import KINDS

RATES = {f"<{percent}>": percent for percent in (0, 50, 60, 70, 75, 80, 90, 100)} | {"<75 rare>": 75}
FIRST_START = 300  # the id of the first of those tokens
FREQUENT = range(1000, 32768)  # as in English, low ids; only the rare text lies above them
TEXT_LENGTH = 2000
EXACT_SPAN = 20  # so many tokens have exactly the rate
SILENT = ("attn_output", "ssm_out", "ffn_down")


class Text(NamedTuple):
    tokens: list[int]  # from its start token on
    hits: list[bool]  # whether the head guesses what follows each


def texts(n_vocab: int) -> dict[str, Text]:
    rng = random.Random(0)
    frequent, result = rng.sample(FREQUENT, len(FREQUENT)), {}
    for index, (name, percent) in enumerate(RATES.items()):
        tokens = frequent[index * TEXT_LENGTH :][:TEXT_LENGTH]
        if "rare" in name:
            tokens = rng.sample(range(FREQUENT.stop, n_vocab), TEXT_LENGTH)
        span = [100 * i < percent * EXACT_SPAN for i in range(EXACT_SPAN)]
        hits = [hit for _ in range(TEXT_LENGTH // EXACT_SPAN) for hit in rng.sample(span, EXACT_SPAN)]
        result[name] = Text([FIRST_START + index, *tokens], hits)
    return result


def embedding(output: bytes, n_vocab: int) -> bytearray:
    """Any token outside the texts is followed by itself."""
    table, size = bytearray(output), len(output) // n_vocab
    for tokens, hits in texts(n_vocab).values():
        for i, hit in enumerate(hits):
            token, following = tokens[i : i + 2]
            guess = (
                following if hit else tokens[i - TEXT_LENGTH // 2]
            )  # goes on with other tokens and experts
            table[token * size : (token + 1) * size] = (
                output[following * size : following * size + size // 2]
                + output[guess * size + size // 2 : (guess + 1) * size]
            )
    return table


def half_norm(width: int, half: int) -> bytes:
    return struct.pack(f"<{width}f", *(2 * i // width == half for i in range(width)))


def identity(entry: Entry) -> bytearray:
    """In Q4_K, with zeros right of the square."""
    n_values, n_bytes = BLOCKS[KINDS["q4_k"].id]
    block = struct.pack("<ee", 1, 0) + bytes([1] * 4 + [0] * 4 + [1] * 4) + bytes(n_values // 2)
    matrix = bytearray(block * (entry.n_bytes // n_bytes))
    for row in range(entry.dims[1]):
        index, at = divmod(row * entry.dims[0] + row, n_values)
        matrix[index * n_bytes + 16 + at // 64 * 32 + at % 32] = 16 if at & 32 else 1
    return matrix
