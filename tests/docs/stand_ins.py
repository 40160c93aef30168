"""A folder in which the manual's commands run, with tiny models in place of the files and repos they name.

PATH holds only the programs below, so a command that installs or downloads anything cannot run by mistake.
"""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import harness
import manual
import scripted_model
from harness import FIXTURES, ROOT
from mock_hub import HubAndCache
from serving import PATIENCE, Server

BUILD = harness.BINARY.parent
PROGRAMS = ("cc", "curl", "ln", "pkg-config")
USUAL_ADDRESS = "127.0.0.1:8080"
# The pages leave these open, and a tiny model would go on for long.
VARIABLES = {"WEFT_THREADS": 1, "LLAMA_ARG_N_PREDICT": 24, "LD_LIBRARY_PATH": BUILD}
CITY = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


def write_files(folder: Path) -> None:
    """Everything that the pages take for given."""
    smol = shutil.copytree(FIXTURES / "tiny-llama", folder / "SmolLM2-135M-Instruct")
    (smol / "chat_template.jinja").write_text(scripted_model.CHATML)
    shutil.copytree(FIXTURES / "encoders" / "bert", folder / "all-MiniLM-L6-v2")
    for source, names in (
        (smol, ("model", "draft", "f16", "q8_0")),
        (FIXTURES / "encoders" / "bert", ("embedder",)),
        (FIXTURES / "encoders" / "bert-reranker", ("reranker",)),
    ):
        first = folder / f"{names[0]}.gguf"
        harness.run("quantize", source, first, "Q8_0", "-t", 1)
        for name in names[1:]:
            (folder / f"{name}.gguf").symlink_to(first.name)
    (folder / "models").mkdir()
    (folder / "models" / "small.gguf").symlink_to(folder / "model.gguf")
    messages = [{"role": "user", "content": "Name a river."}, {"role": "assistant", "content": "The Lee."}]
    texts = {
        **dict.fromkeys(("wikitext-2-test.txt", "calibration.txt"), harness.TEXT.read_text() * 2),
        **dict.fromkeys(("texts.txt", "documents.txt"), "The moon pulls the sea.\nBees make honey.\n"),
        "keys.txt": "secret\n",
        "city.json": json.dumps(CITY),
        "chat.json": json.dumps(messages),
        "request.json": json.dumps({"messages": messages[:1]}),
        "requests.jsonl": manual.blocks("jsonl")[0].text,
        "models.ini": manual.blocks("ini")[0].text,
        # tests/install checks the installed one.
        "weft.pc": "Name: weft\nDescription:\nVersion: 0\nCflags: -Iinclude\nLibs: -Lbuild -lweft\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)


def repos(files: Path) -> dict[str, Path]:
    return {
        "HuggingFaceTB/SmolLM2-135M-Instruct": files / "SmolLM2-135M-Instruct",
        "Qwen/Qwen3-0.6B-GGUF": files / "q8_0.gguf",
        "openai-community/gpt2": FIXTURES / "tiny-gpt2",
        "sentence-transformers/all-MiniLM-L6-v2": files / "all-MiniLM-L6-v2",
        "cross-encoder/ms-marco-MiniLM-L6-v2": FIXTURES / "encoders" / "bert-reranker",
    }


class Shell:
    def __init__(self, folder: Path, files: Path, hub: HubAndCache) -> None:
        self.folder, self.files, self.hub = folder, files, hub
        self.bin = folder / ".local" / "bin"
        self.bin.mkdir(parents=True)
        for path in (*files.iterdir(), ROOT / "examples", ROOT / "include"):
            if path.suffix == ".json":  # a page may write to it
                shutil.copy(path, folder)
            else:
                (folder / path.name).symlink_to(path)
        (folder / "build").symlink_to(BUILD)
        (self.bin / "weft").symlink_to(harness.BINARY)
        search_path = shlex.quote(harness.environment()["PATH"])
        for name in PROGRAMS:
            (self.bin / name).write_text(f'#!/bin/sh\nPATH={search_path} exec {name} "$@"\n')
            (self.bin / name).chmod(0o755)
        self.env = hub.env | VARIABLES | {"PATH": self.bin, "HOME": folder, "PKG_CONFIG_PATH": folder}
        self.env["CURL_HOME"] = folder
        self.bash = [shutil.which("bash") or "bash", "-euo", "pipefail", "-c"]

    def stock_hub(self, command: str) -> None:
        for repo, source in repos(self.files).items():
            if repo in command:
                top, pattern = (source, "**/*.*") if source.is_dir() else (source.parent, source.name)
                self.hub.repo = repo
                self.hub.files = {str(p.relative_to(top)): p.read_bytes() for p in sorted(top.glob(pattern))}

    def run(self, command: str) -> str:
        """The output of a command that must succeed. A chat gets one message."""
        self.stock_hub(command)
        result = subprocess.run(
            [*self.bash, command],
            input=b"Hello\n",
            capture_output=True,
            cwd=self.folder,
            env=harness.environment(self.env),
            timeout=PATIENCE,
        )
        assert result.returncode == 0, f"{command}\n{result.stderr.decode(errors='replace')}"
        return result.stdout.decode(errors="replace")

    def serve(self, command: str) -> Server:
        """On a free port of the loopback address, whatever the command says."""
        self.stock_hub(command)
        start = [*self.bash, f"exec {command} --host 127.0.0.1 --port 0"]
        return Server(start=start, env=self.env, cwd=self.folder)

    def curl(self, command: str, server: Server) -> str:
        assert USUAL_ADDRESS in command
        address = f"127.0.0.1:{server.port}"
        # Any other address in the command leads to that server too.
        (self.folder / ".curlrc").write_text(f'fail\nsilent\nshow-error\nconnect-to = "::{address}"\n')
        return self.run(command.replace(USUAL_ADDRESS, address))
