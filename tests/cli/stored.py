#!/usr/bin/env python3
"""Write a sample of each file that this release stores, to tests/fixtures/stored/VERSION.

Run it with PYTHONPATH=bench, once for each release. The samples of earlier releases never change.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import mock_hub
from harness import FIXTURES, QUANTIZED_CACHE, TEXT, run
from serving import Server

SAMPLES = FIXTURES / "stored"
# Between them: a recurrent state, a window, and both layouts of a page.
CACHE_FLAGS = {"qwen35": (), "gemma3": QUANTIZED_CACHE}
N_CACHED = 128  # two entries, so that attention folds
PROMPT = list(range(10, 10 + N_CACHED + 9))
CHAT = ("chat", "--chat-template", "chatml", "-s", 1, "-n", 4, "-t", 1)
DOWNLOAD = b"stands for a model"


def release() -> str:
    return run("--version").stdout.split()[1]


def cache_server(samples: Path, name: str, folder: Path) -> Server:
    return Server("-m", samples / f"{name}.gguf", "--cache-dir", folder, *CACHE_FLAGS[name])


def ask(server: Server, **more: Any) -> Any:
    return server.post(
        "/v1/completions", {"prompt": PROMPT, "max_tokens": 4, "seed": 1, "logprobs": 5} | more
    )


def main() -> None:
    out = SAMPLES / release()
    out.mkdir(parents=True)
    for name in CACHE_FLAGS:
        run("quantize", FIXTURES / f"tiny-{name}", out / f"{name}.gguf", "Q8_0")
        with cache_server(out, name, out / "prompts") as server:
            ask(server)
    model = ("-m", out / "gemma3.gguf")
    text = ("-f", TEXT.name, "-c", 16, "--chunks", 2)
    run("perplexity", *model, *text, "--kl-divergence-base", out / "base.kld", cwd=TEXT.parent)
    run("imatrix", *model, *text, "-o", out / "imatrix.gguf", cwd=TEXT.parent)
    run(*CHAT, *model, "-sys", "Be brief.", stdin="High tide?\nÀ Brest.\n/save chat.json\n", cwd=out)
    with tempfile.TemporaryDirectory() as home, mock_hub.HubAndCache(Path(home)) as hub:
        hub.files = {"m-Q8_0.gguf": DOWNLOAD}
        hub.pull(":Q8_0")
        shutil.copytree(hub.cache, out / "hub", symlinks=True, ignore=shutil.ignore_patterns(".locks"))


if __name__ == "__main__":
    main()
