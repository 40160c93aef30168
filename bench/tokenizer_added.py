#!/usr/bin/env python3
"""Check added tokens against the `tokenizers` package, with seeded flags, on every arrangement of steps.

Each tokenizer is read as a folder, and as the GGUF that `weft quantize` writes from it. With --record, some
of the cases go to tests/fixtures/added_tokens.json. Needs a built weft and libweft.so.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from tokenizer_libraries import BUILD, PARSE_SPECIAL, Weft

sys.path.append(str(BUILD.parent / "tests" / "cli"))

from tokenizer_folders import RECORD, write_folder  # noqa: E402

MARK = "\u2581"
CORPUS = ["the covid cases in new york", "caf\u00e9 ab abc bc, tok  x1   to", "The COVID \u4e2d\u6587"] * 3
CONTENTS = ["covid", "COVID", "New York", "caf\u00e9", "cafe\u0301", "ab", "abc", "bcd", "the", "<t>", "[X]"]
CONTENTS += ["  ", "\u4e2d", "x1", " to", MARK * 2, "cases in"]
FILLERS = [
    " ",
    " ",
    "  ",
    "\n",
    "\t",
    "s",
    "1",
    ",",
    "\x04",
    "\u6587",
    "\u00a0",
    MARK,
    "d",
    "e\u0301",
    "\u200b",
    "\u200d",
]


def trained(model: models.Model, trainer: trainers.Trainer, normalizer: object, pre: object) -> Tokenizer:
    tokenizer = Tokenizer(model)
    if normalizer:
        tokenizer.normalizer = normalizer
    if pre:
        tokenizer.pre_tokenizer = pre
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def arrangements() -> Iterator[tuple[str, Tokenizer]]:
    folding = n.Sequence([n.NFC(), n.Lowercase()])
    byte_level = p.ByteLevel(add_prefix_space=False)
    alphabet = [c for c in p.ByteLevel.alphabet() if c.isascii() and c.islower()]  # the others are dropped
    for name, normalizer, whole_words in ("bytes", None, False), ("bytes, folded", folding, True):
        trainer = trainers.BpeTrainer(vocab_size=70, initial_alphabet=alphabet, show_progress=False)
        yield name, trained(models.BPE(ignore_merges=whole_words), trainer, normalizer, byte_level)
    trainer = trainers.BpeTrainer(vocab_size=50, show_progress=False)
    yield "characters", trained(models.BPE(), trainer, folding, p.Whitespace())

    marking = n.Replace(" ", MARK)
    for name, normalizer, pre in (
        ("Prepend", n.Sequence([n.Prepend(MARK), marking]), None),
        ("Replace", marking, None),
        ("Metaspace, first", None, p.Metaspace(prepend_scheme="first", split=False)),
        ("Metaspace, always", None, p.Metaspace(prepend_scheme="always", split=False)),
    ):
        trainer = trainers.BpeTrainer(vocab_size=60, show_progress=False)
        steps = json.loads(trained(models.BPE(byte_fallback=True), trainer, normalizer, pre).to_str())
        vocab = steps["model"]["vocab"]
        vocab |= {f"<0x{byte:02X}>": len(vocab) + byte for byte in range(256)}
        yield name, Tokenizer.from_str(json.dumps(steps))

    for lowercase in True, False:
        trainer = trainers.WordPieceTrainer(
            vocab_size=70, special_tokens=["[UNK]", "[CLS]", "[SEP]"], show_progress=False
        )
        tokenizer = trained(
            models.WordPiece(), trainer, n.BertNormalizer(lowercase=lowercase), p.BertPreTokenizer()
        )
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        yield f"WordPiece, {'uncased' if lowercase else 'cased'}", tokenizer

    runs = Regex(" {2,}")
    for name, normalizer, pre in (
        ("keep", n.NFC(), p.Metaspace()),
        ("join", n.Sequence([n.NFC(), n.Replace(runs, " ")]), p.Metaspace(prepend_scheme="first")),
        ("strip", n.Sequence([n.Strip(left=False), n.Replace(runs, MARK)]), p.Metaspace()),
        ("split", n.NFC(), p.Sequence([p.WhitespaceSplit(), p.Metaspace()])),
    ):
        trainer = trainers.UnigramTrainer(
            vocab_size=40, special_tokens=["<unk>"], unk_token="<unk>", show_progress=False
        )
        yield f"Unigram, {name}", trained(models.Unigram(), trainer, normalizer, pre)


def with_added(base: Tokenizer, draw: random.Random) -> tuple[Tokenizer, list[str]]:
    tokenizer, forms = Tokenizer.from_str(base.to_str()), {""}
    contents = draw.sample(CONTENTS, 7)
    for content in contents:
        form = base.normalizer.normalize_str(content) if base.normalizer else content
        if form in forms:  # of two alike, either may win
            continue
        forms.add(form)
        strips = {
            side: draw.random() < 0.25 and bool(form.strip() and content.strip())
            for side in ("lstrip", "rstrip")
        }
        flags = {"normalized": draw.random() < 0.7, "single_word": draw.random() < 0.2}
        tokenizer.add_tokens([AddedToken(content, special=content[0] in "<[", **flags, **strips)])
    return Tokenizer.from_str(tokenizer.to_str()), contents


def text_of(contents: list[str], draw: random.Random) -> str:
    parts = [draw.choice(contents if draw.random() < 0.5 else FILLERS) for _ in range(draw.randint(1, 8))]
    return "".join(draw.choice([part, part, part.upper(), part.lower()]) for part in parts)


def count_differences(name: str, tokenizer: Tokenizer, cases: dict[str, list[int]]) -> int:
    n_wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder, gguf = (
            write_folder(Path(scratch) / "model", json.loads(tokenizer.to_str())),
            Path(scratch) / "m.gguf",
        )
        subprocess.run([BUILD / "weft", "quantize", folder, gguf, "F32"], check=True, capture_output=True)
        for weft in Weft(folder), Weft(gguf):
            for text, ids in cases.items():
                if (got := weft.encode(text.encode(), PARSE_SPECIAL)) != ids and (
                    n_wrong := n_wrong + 1
                ) == 1:
                    spell = [[tokenizer.id_to_token(i) for i in each] for each in (got, ids)]
                    print(f"{name}: {text!a} gives {spell[0]!a}, expected {spell[1]!a}")
    return n_wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20, help="sets of added tokens for each arrangement")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    draw, lines, n_wrong, n_texts = random.Random(1), [], 0, 0
    for name, base in arrangements():
        for round in range(args.rounds):
            tokenizer, contents = with_added(base, draw)
            texts = [text_of(contents, draw) for _ in range(200)]
            cases = {text: tokenizer.encode(text, add_special_tokens=False).ids for text in texts}
            n_wrong, n_texts = n_wrong + count_differences(name, tokenizer, cases), n_texts + 2 * len(cases)
            if round == 0:
                whole = "".join(texts[:60])
                entry = {
                    "tokenizer": json.loads(tokenizer.to_str()),
                    "text": whole,
                    "ids": tokenizer.encode(whole, add_special_tokens=False).ids,
                }
                lines.append(f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}")
    if args.record:
        RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{n_wrong} of {n_texts} texts differ")
    sys.exit(n_wrong > 0)


if __name__ == "__main__":
    main()
