#!/usr/bin/env python3
"""Compares weft's ids with a reference's, on the lines of a text and on seeded random Unicode.

bench/tokenizer_ids.py --text FILE [--llama PATH/libllama.so] FOLDER_OR_GGUF...

A folder needs only its tokenizer's files. It is held to the tokenizers package, and so is the GGUF that
`weft quantize` writes from it; with --llama, llama.cpp must load that GGUF. A GGUF is held to llama.cpp.
"""

import argparse
import ctypes
import functools
import itertools
import json
import math
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable
from pathlib import Path

from tokenizers import Tokenizer

from tokenizer_libraries import ADD_SPECIAL, BUILD, PARSE_SPECIAL, Llama, Weft, load_llama

BOTH = ADD_SPECIAL | PARSE_SPECIAL
SPACES = [" ", " ", " ", " ", "  ", "   ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u3000"]
WORDS = ["the", "Hello", "I'LL", "don't", "camelCase", "1234567", "3.14", "...", "</s>", "\u200d", "\u0130"]
SCRIPTS = [(0x20, 0x7F), (0x20, 0x7F), (0, 0x250), (0x300, 0x370), (0x370, 0x700), (0x900, 0xF00)]
SCRIPTS += [(0x1100, 0x1200), (0x1E00, 0x2800), (0x3000, 0x3400), (0x4E00, 0x5000), (0xAC00, 0xAD00)]
SCRIPTS += [(0xF900, 0x10000), (0, 0x110000)]
EMOJI = [chr(point) for point in range(0x1F600, 0x1F640)]

Encoder = Callable[[str], list[int]]


def is_settled(character: str) -> bool:
    """Libraries differ in their version of Unicode, so leave out what has changed since 3.2."""
    category = unicodedata.category(character)
    return category not in ("Cn", "Cs", "Co") and category == unicodedata.ucd_3_2_0.category(character)


@functools.cache
def alphabets() -> list[list[str]]:
    return [[*filter(is_settled, map(chr, range(*bounds)))] for bounds in SCRIPTS] + [EMOJI]


def random_texts(n: int, seed: int, specials: list[str]) -> list[str]:
    generator = random.Random(seed)

    def piece() -> str:
        source = generator.choices([SPACES, WORDS, specials or WORDS, []], [5, 3, 1, 8])[0]
        if source:
            return generator.choice(source)
        return "".join(generator.choices(generator.choice(alphabets()), k=generator.randint(1, 5)))

    return ["".join(piece() for _ in range(generator.randint(1, 12))) for _ in range(n)]


def write_model(folder: Path, n_vocab: int) -> None:
    """The smallest GPT-2, so that the folder is a model."""
    width = 8
    config = {"n_embd": width, "n_head": 1, "n_layer": 1, "n_inner": width, "n_positions": 1}
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2", "vocab_size": n_vocab, **config}))
    shapes = {"wte.weight": [n_vocab, width], "wpe.weight": [1, width]}
    for name in ("ln_f", "h.0.ln_1", "h.0.ln_2"):
        shapes |= {f"{name}.weight": [width], f"{name}.bias": [width]}
    for name, n in {"attn.c_attn": 3, "attn.c_proj": 1, "mlp.c_fc": 1, "mlp.c_proj": 1}.items():
        shapes |= {f"h.0.{name}.weight": [width, n * width], f"h.0.{name}.bias": [n * width]}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))


def encoder(engine: Weft | Llama) -> Encoder:
    return lambda text: engine.encode(text.encode(), BOTH)


def count_differences(label: str, ours: Encoder, texts: list[str], expected: list[list[int]]) -> int:
    wrong = [(text, ids) for text, ids in zip(texts, expected, strict=True) if ours(text) != ids]
    print(f"  {label}: {len(wrong)} of {len(texts)} differ", flush=True)
    for text, ids in sorted(wrong, key=lambda case: len(case[0]))[:2]:
        print(f"    {text[:80]!a} gives {ours(text)[:30]}, expected {ids[:30]}")
    return len(wrong)


def check_folder(path: Path, lines: list[str], args: argparse.Namespace, llama: ctypes.CDLL | None) -> int:
    reference = Tokenizer.from_file(str(path / "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    specials = [token.content for token in reference.get_added_tokens_decoder().values() if token.special]
    texts = lines + random_texts(args.random, args.seed, specials)
    expected = [encoding.ids for encoding in reference.encode_batch_fast(texts)]
    bos = [*itertools.takewhile(lambda id: id in reference.encode("").ids, reference.encode("a").ids)]
    # weft never doubles a BOS that the text starts with.
    is_doubled = [
        ids[:2] == bos * 2 and text.startswith(reference.id_to_token(ids[0]))
        for text, ids in zip(texts, expected, strict=True)
    ]
    expected = [ids[doubled:] for ids, doubled in zip(expected, is_doubled, strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        folder, gguf = Path(scratch) / "model", Path(scratch) / "model.gguf"
        folder.mkdir()
        for file in path.glob("*token*.json"):
            shutil.copy(file, folder)
        write_model(folder, max(reference.get_vocab().values()) + 1)
        subprocess.run([BUILD / "weft", "quantize", folder, gguf, "F32"], check=True, capture_output=True)
        n_wrong = count_differences("folder", encoder(Weft(folder)), texts, expected)
        n_wrong += count_differences("its GGUF", encoder(Weft(gguf)), texts, expected)
        if llama:  # its own differences from the package are shown, but not counted
            count_differences(
                "llama.cpp on its GGUF", encoder(Llama(llama, gguf)), lines, expected[: len(lines)]
            )
    return n_wrong


def check_gguf(path: Path, lines: list[str], args: argparse.Namespace, llama: ctypes.CDLL) -> int:
    ours, theirs = Weft(path), Llama(llama, path)
    texts = lines + random_texts(args.random, args.seed, [])
    expected = [theirs.encode(text.encode(), ADD_SPECIAL) for text in texts]
    return count_differences("GGUF", lambda text: ours.encode(text.encode(), ADD_SPECIAL), texts, expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", type=Path)
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--llama", type=Path, help="libllama.so, within llama.cpp's source folder")
    parser.add_argument("--lines", type=int, help="the most lines of the text to use")
    parser.add_argument("--random", type=int, default=5000, help="the number of random texts")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    lines = [line for line in args.text.read_text().splitlines(keepends=True) if line.strip()][: args.lines]
    llama = load_llama(args.llama) if args.llama else None
    n_wrong = 0
    for path in args.tokenizers:
        print(path.name)
        if path.is_dir():
            n_wrong += check_folder(path, lines, args, llama)
        elif llama:
            n_wrong += check_gguf(path, lines, args, llama)
        else:
            parser.error("a GGUF needs --llama")
    sys.exit(n_wrong > 0)


if __name__ == "__main__":
    main()
