#!/usr/bin/env python3
"""Small tables of every kind of tokenizer, as GGUF keys and as a folder's files, each with a text."""

import base64
import itertools
import struct
from typing import Any

from bundles import gguf_header, write

from gguf_file import U8, Value

MARK = "\u2581"
TEXT = (
    "<s>ab  Ab's x\u0301\u00e9 1234\r\n\u4e2d\uac00, <mask> <add>[\u200c\U0001f989 ".encode()
    + b"\xff\xe2\x96"
)
SPECIALS = ["<unk>", "<s>", "</s>", "<mask>", "<add>"]
PIECES = [
    MARK,
    "a",
    "b",
    "ab",
    f"{MARK}a",
    "\u0120",
    "\u0120a",
    "\u4e2d",
    "1",
    "\\n",
    "\\xc3",
    "<0xC3>",
    "<0xA9>",
]
TOKENS = SPECIALS + PIECES
MERGES = ["a b", f"{MARK} a"]
toys = itertools.count()


def charsmap() -> bytes:
    """'x' becomes 'a', and 'x' with an acute accent 'b'. The trie's nodes overlap, to keep it small."""
    units = [0] * 256
    units[ord("x")] = (ord("x") ^ 1) << 10 | 256 | ord("x")
    units[1] = 1 << 31
    units[1 ^ 0xCC] = (1 ^ 0xCC ^ 2) << 10 | 0xCC
    units[2 ^ 0x81] = (2 ^ 0x81 ^ 3) << 10 | 256 | 0x81
    units[3] = 1 << 31 | 2
    return struct.pack("<257I", 1024, *units) + b"a\0b\0"


def seed(name: str, files: dict[str, Any], model: int = 0) -> None:
    write(name, files | {"text": TEXT}, model=model, engine=3, tokenizer=next(toys))


def gguf(kind: str, pre: str = "default", weft: dict[str, Any] | None = None, **more: Any) -> None:
    keys: dict[str, Any] = {"model": kind, "pre": pre, "tokens": TOKENS, "merges": MERGES}
    keys |= {"token_type": [2, 3, 3, 3, 4] + [1] * (len(PIECES) - 2) + [6, 6]}
    keys |= {"scores": [-float(len(token)) for token in TOKENS]}
    keys |= {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "seperator_token_id": 2}
    keys |= {"add_bos_token": True, "add_eos_token": False, "add_space_prefix": True}
    keys |= {"normalizer.nfc": False, "normalizer.lowercase": False} | more
    ours: dict[str, Any] = {"lstrip_token_ids": [3], "rstrip_token_ids": [1], "single_word_token_ids": [4]}
    ours |= {"normalized_token_ids": [3, 4], "only_added_token_ids": [4], "leftmost_added_token": False}
    ours |= {"also_added_token_ids": [5], "also_added_spellings": ["a"]} | (weft or {})
    named = {f"tokenizer.ggml.{k}": v for k, v in keys.items()} | {
        f"tokenizer.weft.{k}": v for k, v in ours.items()
    }
    seed(f"{kind}-{pre}", {"model.gguf": gguf_header(named | {"general.name": "phi3"}, [])})


def step(kind: str, **settings: Any) -> dict[str, Any]:
    return {"type": kind, **settings}


def folder(
    name: str, model: dict[str, Any], normalizers: list[Any], cutters: list[Any], last: Any = None
) -> None:
    added = [
        {
            "id": i,
            "content": token,
            "special": i < 4,
            "lstrip": i == 3,
            "rstrip": i == 1,
            "single_word": i == 4,
            "normalized": i > 2,
        }
        for i, token in enumerate(SPECIALS)
    ]
    tokenizer = {
        "model": model,
        "added_tokens": added,
        "normalizer": step("Sequence", normalizers=normalizers),
        "pre_tokenizer": step("Sequence", pretokenizers=cutters),
        "post_processor": last,
    }
    templates = [{"name": "default", "template": "a"}, {"name": "tools", "template": "b"}]
    config = {
        "bos_token": "<s>",
        "eos_token": {"content": "</s>"},
        "add_bos_token": True,
        "chat_template": templates,
    }
    files = {"tokenizer.json": tokenizer, "tokenizer_config.json": config}
    seed(name, files | {"generation_config.json": {"eos_token_id": [2, 3, 4, 5]}}, model=name == "gemma")


for kind in ("gemma4", "whitespace", "rwkv", "plamo2"):
    gguf(kind)
for pre in (
    "default",
    "llama-bpe",
    "nemotron-3.5-embed",
    "superbpe",
    "jais-2",
    "mmbert",
    "soprano",
    "roberta-bpe",
):
    gguf("gpt2", pre, {"end_token_ids": [3]})
gguf("llama")
gguf("llama", "listed", {"merges": MERGES}, **{"metaspace.prepend_scheme": "first"})
gguf(
    "bert",
    "default",
    {"max_word_characters": 5, "split_ideographs": True},
    **{"normalizer.strip_accents": True},
)
gguf("t5", remove_extra_whitespaces=True, precompiled_charsmap=Value(U8, list(charsmap())))
gguf("t5", "split", {"spaces": "split", "charsmap_by_grapheme": True})

VOCAB = {token: i for i, token in enumerate(TOKENS)}
BPE = step("BPE", vocab=VOCAB, merges=[MERGES[0], MERGES[1].split()], unk_token="<unk>")
FALLBACK = BPE | {"byte_fallback": True}
BYTES = step("ByteLevel", add_prefix_space=False, use_regex=True)
METASPACE = step("Metaspace", replacement=MARK, prepend_scheme="always", split=True)
REPLACE = step("Replace", pattern={"String": " "}, content=MARK)
FIRST, A, B = (
    {"SpecialToken": {"id": "<s>"}},
    {"Sequence": {"id": "A"}},
    {"Sequence": {"id": "B", "type_id": 1}},
)
TEMPLATE = step(
    "TemplateProcessing", single=[FIRST, A], pair=[A, FIRST, FIRST, B], special_tokens={"<s>": {"ids": [1]}}
)
FRAME = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
UNIGRAM = step("Unigram", unk_id=0, vocab=[[token, -len(token)] for token in TOKENS])
PRECOMPILED = step("Precompiled", precompiled_charsmap=base64.b64encode(charsmap()).decode())
JOIN = [step("Strip", strip_left=False), step("Replace", pattern={"Regex": " {2,}"}, content=" ")]
NUMBERS = step("Split", pattern={"Regex": "\\p{N}"}, behavior="Isolated", invert=False)

folder("bytes", BPE, [step("NFC"), step("Lowercase")], [NUMBERS, BYTES], step("RobertaProcessing", **FRAME))
folder("digits", BPE | {"ignore_merges": True}, [], [step("Digits", individual_digits=True), BYTES], TEMPLATE)
folder("characters", BPE, [step("NFC")], [step("Whitespace")])
folder("metaspace", FALLBACK, [], [METASPACE], step("Sequence", processors=[BYTES, TEMPLATE]))
folder("prepend", FALLBACK, [step("Prepend", prepend=MARK), REPLACE], [])
folder("gemma", FALLBACK, [REPLACE], [step("Split", pattern={"String": " "})])
folder("unigram", UNIGRAM, [PRECOMPILED, *JOIN], [METASPACE], TEMPLATE)
folder("unigram-split", UNIGRAM, [step("NFC")], [step("WhitespaceSplit"), METASPACE])
folder(
    "wordpiece",
    step("WordPiece", vocab=VOCAB | {"##b": len(VOCAB)}, unk_token="<unk>", continuing_subword_prefix="##")
    | {"max_input_chars_per_word": 5},
    [step("BertNormalizer", lowercase=True, strip_accents=None, handle_chinese_chars=False)],
    [step("BertPreTokenizer")],
    step("BertProcessing", **FRAME),
)
seed(
    "listed",
    {
        "vocab.txt": b"[UNK]\n[CLS]\n[SEP]\na\n",
        "added_tokens.json": {"Add": 4, "<m>": 5},
        "special_tokens_map.json": {"additional_special_tokens": ["<m>"]},
    },
)
seed(
    "lines",
    {
        "vocab.txt": b"[UNK]\n[CLS]\r\n[SEP]\n[MASK]\na\n##b\n",
        "tokenizer_config.json": {"do_lower_case": True, "added_tokens_decoder": {"6": {"content": "<add>"}}},
        "special_tokens_map.json": {"unk_token": "[UNK]"},
        "chat_template.jinja": b"a",
        "additional_chat_templates/tools.jinja": b"b",
    },
)
