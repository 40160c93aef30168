#!/usr/bin/env python3
"""Compare weft's F32 logits with those of transformers, on a Hugging Face folder.

Needs torch and transformers, and the shared library: cmake --build build --target weft_shared
Exits with 1 if an error exceeds 1e-3 of the range of that position's logits.
"""

import argparse
import ctypes
import sys
from ctypes import POINTER, byref, c_char, c_char_p, c_float, c_int, c_int32, c_size_t, c_void_p
from pathlib import Path

import torch
import transformers

ROOT = Path(__file__).resolve().parent.parent
BOUND = 1e-3


class Error(ctypes.Structure):
    _fields_ = [("status", c_int), ("message", c_char * 1020)]


class EngineOptions(ctypes.Structure):
    _fields_ = [
        *((name, c_size_t) for name in ("size", "n_threads", "n_context", "n_batch")),
        *((name, c_char_p) for name in ("key_type", "value_type")),
    ]


def weft_logits(library: Path, folder: Path, tokens: list[int]) -> torch.Tensor:
    weft = ctypes.CDLL(str(library.resolve()))
    weft.weft_model_vocab_size.restype = c_size_t

    def call(name: str, *args: object) -> None:
        error = Error()
        if getattr(weft, name)(*args, byref(error)) != 0:
            sys.exit(f"{name}: {error.message.decode(errors='replace')}")

    model, engine, sequence = c_void_p(), c_void_p(), c_void_p()
    options = EngineOptions(ctypes.sizeof(EngineOptions), 0, len(tokens), 0, b"f32", b"f32")
    call("weft_model_open", byref(model), bytes(folder), None)
    call("weft_engine_new", byref(engine), model, byref(options))
    call("weft_sequence_new", byref(sequence), engine)
    rows = torch.full((len(tokens), weft.weft_model_vocab_size(model)), torch.nan)

    @ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)
    def keep(_user: int, position: int, logits: int) -> None:
        ctypes.memmove(rows[position].data_ptr(), logits, rows[position].nbytes)

    weft.weft_sequence_watch(sequence, c_size_t(0), keep, None)
    call("weft_sequence_append", sequence, (c_int32 * len(tokens))(*tokens), c_size_t(len(tokens)))
    call("weft_sequence_logits", sequence, byref(POINTER(c_float)()))
    weft.weft_engine_free(engine)
    weft.weft_model_free(model)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path, default=ROOT / "build" / "libweft.so")
    parser.add_argument("--text", type=Path, default=ROOT / "tests" / "fixtures" / "text.txt")
    parser.add_argument("--tokens", type=int, default=200)
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.folder)
    tokens = tokenizer.encode(args.text.read_text(encoding="utf-8"))[: args.tokens]
    got = weft_logits(args.library, args.folder, tokens)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.folder, dtype=torch.float32)
    with torch.no_grad():
        want = model(torch.tensor([tokens])).logits[0]

    errors = (got - want).abs().amax(1) / (want.amax(1) - want.amin(1))
    n_same = int((got.argmax(1) == want.argmax(1)).sum())
    print(f"error as a share of the range: largest {errors.max():.1e}, median {errors.median():.1e}")
    print(f"same top token at {n_same} of {len(tokens)} positions")
    sys.exit(0 if errors.max() <= BOUND else 1)


if __name__ == "__main__":
    main()
