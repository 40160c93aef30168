#!/usr/bin/env python3
"""Write the digests of generic C to tests/fixtures/digests.json, after a change to the arithmetic.

Run it with PYTHONPATH=bench. They prove only sameness:
test_reference shows that the logits are right, so pass that first.
"""

import json
import tempfile
from pathlib import Path

import encoders
from harness import (
    CACHE_MODELS,
    DECODERS,
    DIGESTS,
    FIXTURES,
    MIXES,
    MODELS,
    QUANTIZED_CACHE,
    SHORT,
    TYPES,
    digest,
    run,
)
from synthetic import llama_of_every_type, wide_llama


def main() -> None:
    digests: dict[str, dict[str, str]] = {name: {} for name in MODELS}
    with tempfile.TemporaryDirectory() as folder:
        for name in MODELS:
            for weight_type in TYPES:
                path = Path(folder) / f"{name}-{weight_type}.gguf"
                run("quantize", FIXTURES / name, path, weight_type)
                digests[name][weight_type] = digest(path, "--isa", "generic", "-t", 1)
        for name in DECODERS:
            path = Path(folder) / f"{name}.gguf"
            run("quantize", FIXTURES / name, path, "Q8_0", "--allow-requantize")
            models = {"folder": FIXTURES / name, "Q8_0": path}
            digests[name] = {
                kind: digest(model, "--isa", "generic", "-t", 1) for kind, model in models.items()
            }
        for name in CACHE_MODELS:
            digests[name]["q8_0 cache"] = digest(
                FIXTURES / name, *QUANTIZED_CACHE, "--isa", "generic", "-t", 1
            )
        encoders.record_digests(Path(folder))
        wide, path = wide_llama().write(Path(folder) / "wide.gguf"), Path(folder) / "mixed.gguf"
        llama_of_every_type().write(path)
        digests["wide"] = {"every type": digest(path, *SHORT, "--isa", "generic")}
        for mix in MIXES:
            run("quantize", wide, path, mix)
            digests["wide"][mix] = digest(path, *SHORT, "--isa", "generic")
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n")


if __name__ == "__main__":
    main()
