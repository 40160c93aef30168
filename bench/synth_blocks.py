"""Quantised weights without quantising: random bytes under sane scales, in the usual per-tensor mixes."""

import math
import struct
from typing import NamedTuple

from gguf_file import BLOCKS


class Kind(NamedTuple):
    id: int
    rms: float  # of random blocks with a scale of 1
    scale_at: int = 0
    min_scale: float = 0  # follows the scale, and centres the values


KINDS = {
    "q4_0": Kind(2, 4.7),
    "q4_1": Kind(3, 4.6, min_scale=-7.5),
    "q5_0": Kind(6, 9.2),
    "q5_1": Kind(7, 9.2, min_scale=-15.5),
    "iq4_nl": Kind(20, 67),
    "mxfp4": Kind(39, 5.8),
    "q2_k": Kind(10, 14, scale_at=80, min_scale=1.5),
    "q3_k": Kind(11, 43, scale_at=108),
    "q4_k": Kind(12, 260, min_scale=7.5),
    "q5_k": Kind(13, 530, min_scale=15.5),
    "q6_k": Kind(14, 1400, scale_at=208),
    "iq4_xs": Kind(23, 1200),
    "iq3_s": Kind(21, 140),
    "iq3_xxs": Kind(18, 140),
    "iq2_s": Kind(22, 57),
    "iq2_xs": Kind(17, 56),
    "iq2_xxs": Kind(16, 53),
    "iq1_s": Kind(19, 7.3),
    "iq1_m": Kind(29, 7.1),
}

# The `general.file_type` of each mix. In a pure one, all matrices have the same kind.
USUAL_MIXES = {"q4_0": 2, "q2_k": 10, "q4_k_m": 15, "q5_k_m": 17, "q6_k": 18, "iq4_xs": 30}
PURE_MIXES = {"q4_1": 3, "q5_0": 8, "q5_1": 9, "q3_k": 11, "q4_k": 14, "q5_k": 16, "iq4_nl": 25, "mxfp4": 38}
PURE_MIXES |= {"iq3_s": 26, "iq3_xxs": 23, "iq2_s": 28, "iq2_xs": 20, "iq2_xxs": 19, "iq1_s": 24, "iq1_m": 31}


def mixed_kind(mix: str, role: str, index: int, count: int, group: int) -> str:
    """The kind of matrix `index` of the `count` in its role. `group` query heads share a key head."""
    base = mix.removesuffix("_m") if mix in USUAL_MIXES else mix
    eighth = count // 8
    favoured = index < eighth or index >= 7 * count // 8 or (index - eighth) % 3 == 2
    match mix, role:
        case _, "output" if mix in USUAL_MIXES:
            return "q6_k"
        case "q4_k_m" | "q5_k_m", "attn_v" | "ffn_down" if favoured:
            return "q6_k"
        case "q2_k", "attn_v" if group >= 4:
            return "q4_k"
        case "q2_k", "attn_v" | "attn_output" | "ffn_down":
            return "q3_k"
        case "iq4_xs", "attn_v" if group >= 4:
            return "q5_k"
        case "iq4_xs", "ffn_down" if index < eighth:
            return "q5_k"
    return base


def with_scales(noise: bytes, type: int, rms: float) -> bytes:
    """Turns random bytes into blocks whose values have about that root mean square."""
    kind = next(kind for kind in KINDS.values() if kind.id == type)
    blocks, step, scale = bytearray(noise), BLOCKS[type][1], rms / kind.rms

    def patch(at: int, value: int, kept: int = 0) -> None:
        """In every block, sets a byte to `value`, flipped by its own `kept` bits."""
        blocks[at::step] = blocks[at::step].translate(bytes(byte & kept ^ value for byte in range(256)))

    half = struct.pack("<e", scale)
    if kind is KINDS["mxfp4"]:
        patch(0, 128 + round(math.log2(scale)))
    elif kind is KINDS["iq1_m"]:  # a nibble of the scale tops each of the last four words
        for i in range(4):
            patch(49 + 2 * i, (int.from_bytes(half, "little") >> 4 * i & 15) << 4, kept=15)
    else:
        at = kind.scale_at
        if kind.min_scale:
            blocks[at + 3 :: step] = blocks[at + 1 :: step]
            half += struct.pack("<e", scale * kind.min_scale)
        for i, byte in enumerate(half):
            patch(at + i, byte, kept=0x80 * (i % 2))  # a random sign, since codes are not symmetric about 0
    return bytes(blocks)
