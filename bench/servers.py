"""What the benchmarks of servers share. weft and both peers answer llama-server's /completion."""

import argparse
import contextlib
import json
import os
import random
import shlex
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from compare import BUILD

Engine = TypeVar("Engine")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Answer:
    first_seconds: float  # until its first token
    seconds: float
    timings: dict[str, Any]  # the server's own


def random_tokens(n: int, rng: random.Random) -> list[int]:
    return rng.choices(range(1000, 30_000), k=n)


def is_ready(url: str) -> bool:
    try:
        OPENER.open(f"{url}/health").close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def serving(*command: object) -> Iterator[str]:
    """Runs weft's server or llama-server on a free port, with no downloaded models, and gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words, url = [*map(str, command), "--port", str(port), "--offline"], f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        env = os.environ | {"LLAMA_CACHE": folder}
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env) as process:
            try:
                while not is_ready(url):
                    if process.poll() is not None:
                        log.seek(0)
                        raise ValueError(f"{shlex.join(words)} failed:\n{log.read()[-2000:]}")
                    time.sleep(0.05)
                yield url
            finally:
                process.terminate()


@contextlib.contextmanager
def folder_of(models: Sequence[Path]) -> Iterator[str]:
    """A folder for --models-dir, in which the GGUF files are named 0, 1 and so on."""
    with tempfile.TemporaryDirectory() as folder:
        for index, model in enumerate(models):
            Path(folder, f"{index}.gguf").symlink_to(model.resolve(strict=True))
        yield folder


def post(url: str, body: dict[str, Any]) -> Any:
    return OPENER.open(
        urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    )


def complete(url: str, prompt: Sequence[int], n_tokens: int, **fields: object) -> Answer:
    body = {"prompt": prompt, "n_predict": n_tokens, "ignore_eos": True, "cache_prompt": True, "stream": True}
    start, first, last = time.perf_counter(), 0.0, {}
    with post(f"{url}/completion", body | fields) as response:
        for line in response:
            if line.startswith(b"data: {"):
                first = first or time.perf_counter() - start
                last = json.loads(line.removeprefix(b"data: "))
    if last.get("timings", {}).get("predicted_n") != n_tokens:
        raise ValueError(f"{url} did not generate {n_tokens} tokens: {str(last)[:500]}")
    return Answer(first, time.perf_counter() - start, last["timings"])


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--engine",
        nargs=2,
        metavar=("NAME", "TARGET"),
        action="append",
        default=[],
        help="the first is the subject",
    )
    parser.add_argument("-p", type=int, default=512, help="tokens in a prompt (default: 512)")
    parser.add_argument("-n", type=int, default=128, help="tokens to generate (default: 128)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    return parser


def weft_parser(description: str | None, n_rounds: int) -> argparse.ArgumentParser:
    """For a benchmark that starts its own servers."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--weft", default=str(BUILD / "weft"), help="default: build/weft")
    parser.add_argument("-t", type=int, default=2, help="threads (default: 2)")
    parser.add_argument("--rounds", type=int, default=n_rounds, help=f"default: {n_rounds}")
    return parser


def alternate(engines: list[Engine], n_rounds: int) -> Iterator[Engine]:
    """Each engine once in each round, in rotating order."""
    for index in range(n_rounds):
        first = index % len(engines)
        yield from engines[first:] + engines[:first]
