#!/usr/bin/env python3
"""Makes tokenizers for tokenizer_ids.py and tokenizer_speed.py, where the real ones are not at hand.

bench/tokenizer_samples.py OUT --vocabularies LLAMA_CPP/models --text FILE --rwkv rwkv_vocab_v20230424.txt

The folders have the tokens of llama.cpp's test vocabularies, and the steps of a family's tokenizer.json.
rwkv.gguf has the `rwkv` package's vocabulary. plamo2.gguf is made up from the text.
"""

import argparse
import ast
import collections
import math
import random
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

import gguf_file
from gguf_file import Gguf, Value

MARK = "\u2581"
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
CONTRACTION, LEAD = "(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SYMBOLS, SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = rf"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{SYMBOLS}[\r\n]*|{SPACES}"
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN35 = rf"{CONTRACTION}|{LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{SPACES}"


def cased(suffix: str, number: str) -> str:
    words = f"{LEAD}{UPPER}*{LOWER}+{suffix}|{LEAD}{UPPER}+{LOWER}*{suffix}"
    return rf"{words}|{number}|{SYMBOLS}[\r\n/]*|{SPACES}"


def split(pattern: str) -> Any:
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), byte_level])


def read_keys(path: Path) -> dict[str, Any]:
    metadata = gguf_file.read(path).metadata
    return {key.removeprefix("tokenizer.ggml."): value.data for key, value in metadata.items()}


def merges_of(keys: dict[str, Any], ids: dict[str, int]) -> list[tuple[str, ...]]:
    """For SentencePiece, every way to make each token, in the order of the scores."""
    if "merges" in keys:
        return [tuple(merge.split(" ")) for merge in keys["merges"]]
    pairs = [(t[:i], t[i:]) for t in ids for i in range(1, len(t)) if t[:i] in ids and t[i:] in ids]
    return sorted(pairs, key=lambda pair: -keys["scores"][ids["".join(pair)]])


def make_bpe(keys: dict[str, Any], recipe: dict[str, Any]) -> Any:
    ids = {token: i for i, token in enumerate(keys["tokens"])}
    tokenizer = Tokenizer(models.BPE(ids, merges_of(keys, ids), **recipe.get("model", {})))
    tokenizer.normalizer, tokenizer.pre_tokenizer = recipe.get("normalizer"), recipe.get("pre_tokenizer")
    for token, kind in zip(keys["tokens"], keys["token_type"], strict=True):
        if kind in (UNKNOWN, CONTROL, USER_DEFINED):
            flags = recipe.get("flags", {}) if token.startswith("<|") else {}
            tokenizer.add_tokens([AddedToken(token, special=kind != USER_DEFINED, normalized=False, **flags)])
    if "template" in recipe:
        specials = [(token, ids[token]) for token in recipe["template"].split() if token != "$A"]
        tokenizer.post_processor = processors.TemplateProcessing(recipe["template"], special_tokens=specials)
    return tokenizer


def recipes() -> dict[str, dict[str, Any]]:
    whole, fallback = {"ignore_merges": True}, {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"}
    marks = normalizers.Replace(" ", MARK)
    qwen = {"normalizer": normalizers.NFC()}
    return {
        "qwen3": {"from": "qwen2", **qwen, "pre_tokenizer": split(QWEN2), "template": "$A <|endoftext|>"},
        "qwen3.5": {"from": "qwen35", **qwen, "pre_tokenizer": split(QWEN35)},
        "smollm3": {"from": "llama-bpe", "model": whole, "pre_tokenizer": split(LLAMA3)},
        "phi-4": {
            "from": "llama-bpe",
            "pre_tokenizer": split(LLAMA3),
            "flags": {"lstrip": True, "rstrip": True},
        },
        "tekken": {"from": "llama-bpe", "model": whole, "pre_tokenizer": split(cased("", r"\p{N}"))},
        "gpt-oss": {
            "from": "llama-bpe",
            "model": whole,
            "pre_tokenizer": split(cased(CONTRACTION + "?", r"\p{N}{1,3}")),
        },
        "mistral": {
            "from": "llama-spm",
            "model": fallback,
            "pre_tokenizer": pre_tokenizers.Metaspace(prepend_scheme="first", split=False),
            "template": "<s> $A",
        },
        "phi-3": {
            "from": "phi-3",
            "model": fallback,
            "normalizer": normalizers.Sequence([normalizers.Prepend(MARK), marks]),
            "flags": {"rstrip": True},
        },
        "gemma": {
            "from": "gemma-4",
            "model": fallback,
            "normalizer": marks,
            "pre_tokenizer": pre_tokenizers.Split(" ", "merged_with_previous"),
            "template": "<bos> $A",
        },
    }


def write_vocabulary(path: Path, kind: str, tokens: list[str], types: list[int], scores: list[float]) -> None:
    keys = {
        "model": Value(gguf_file.STRING, kind),
        "tokens": Value(gguf_file.STRING, tokens),
        "token_type": Value(gguf_file.I32, types),
        "scores": Value(gguf_file.FLOAT, scores),
    }
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    Gguf({"general.architecture": Value(gguf_file.STRING, "llama"), **metadata}).write(path)


def write_rwkv(path: Path, listing: Path) -> None:
    """A line of the listing is an id, a Python literal and its length."""
    lines = listing.read_text().split("\n")[:-1]
    literals = [ast.literal_eval(line[line.index(" ") + 1 : line.rindex(" ")]) for line in lines]
    tokens = [repr(text.encode() if isinstance(text, str) else text)[2:-1] for text in literals]
    write_vocabulary(
        path, "rwkv", ["<s>", *tokens], [CONTROL] + [NORMAL] * len(tokens), [0] * (len(tokens) + 1)
    )


def write_plamo2(path: Path, text: str) -> None:
    """Frequent substrings and some pairs of other scripts, with coarse scores so that paths tie."""
    generator = random.Random(1)
    starts = (generator.randrange(len(text)) for _ in range(600_000))
    counts = collections.Counter(text[at : at + generator.randint(1, 10)] for at in starts)
    for first in (0x3B1, 0x430, 0x3041, 0x4E00, 0x1F600):
        counts.update(3 * [chr(first + i) + chr(first + j)[: j % 2] for i in range(30) for j in range(30)])
    pieces, total = counts.most_common(50_000), counts.total()
    markup = [f"<|plamo:{name}|>" for name in ("unk", "bos", "eos", "pad")]
    tokens = markup + [f"<0x{byte:02X}>" for byte in range(256)] + [piece for piece, _ in pieces]
    types = [UNKNOWN] + [CONTROL] * 3 + [BYTE] * 256 + [NORMAL] * len(pieces)
    scores = [0.0] * 260 + [round(math.log(count / total), 1) for _, count in pieces]
    write_vocabulary(path, "plamo2", tokens, types, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    for flag in ("--vocabularies", "--text", "--rwkv"):
        parser.add_argument(flag, type=Path, required=True)
    args = parser.parse_args()
    for name, recipe in recipes().items():
        (args.out / name).mkdir(parents=True, exist_ok=True)
        keys = read_keys(args.vocabularies / f"ggml-vocab-{recipe['from']}.gguf")
        make_bpe(keys, recipe).save(str(args.out / name / "tokenizer.json"), pretty=False)
    write_rwkv(args.out / "rwkv.gguf", args.rwkv)
    write_plamo2(args.out / "plamo2.gguf", args.text.read_text())


if __name__ == "__main__":
    main()
