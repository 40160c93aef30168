"""Runs the manual's examples, on build/weft and build/libweft.so. What cannot run here is listed."""

import json
import re
import shlex

import pytest

import manual
import mock_hub
import stand_ins

# Commands, by how they start. test_manual_names.py still checks their flags and scripts.
NOT_RUN = {
    "builds or installs; tests/install, tests/python and scripts/check_install do": (
        *("scripts/try", "cmake ", "sudo ", "cd build && cpack", "pip install "),
    ),
    "runs tests, as CI does": (
        *("scripts/test", "scripts/fuzz ", "scripts/cross ", ".ci/run", "python3 -m pytest", "qemu-aarch64 "),
    ),
    "needs several hosts; tests/cli/test_ranks.py makes some": ("mpirun ",),
    "measures for minutes, on large models or beside other engines": ("bench/",),
    "needs llama.cpp": ("scripts/compare_llama_cpp.py ",),
}
# Blocks in other languages than those that run here.
OTHER_BLOCKS = {
    ("README.md", "python"): "tests/python runs it",
    ("python.md", "python"): "tests/python runs it",
    ("clients.md", "python"): "tests/clients runs it",
    ("server.md", "nginx"): "tests/cli/test_nginx.py runs it",
    ("clients.md", "toml"): "settings of Codex",
    ("server.md", "ini"): "its page's commands read it",
    ("batch.md", "jsonl"): "its page's commands read it",
    ("install.md", "cmake"): "tests/install builds such projects",
    ("arithmetic.md", "c"): "formulas",
    ("architecture.md", "text"): "a diagram",
}
RUN_HERE = ("sh", "c", "gbnf")
SKIPPED = tuple(start for starts in NOT_RUN.values() for start in starts)
C_BLOCKS = [block for block in manual.blocks("c") if (block.page, "c") not in OTHER_BLOCKS]

# A fragment of C finds these variables set up.
C_PROGRAM = """\
#include <stdio.h>
#include <weft.h>

weft_error err;
weft_model *model;
weft_engine *engine;
weft_sequence *sequence;
weft_token *prompt, next;
size_t n_prompt;

int main(int argc, char **argv) {
    if (argc > 1 && !weft_model_open(&model, argv[1], NULL, &err)) {
        weft_engine_new(&engine, model, NULL, &err);
        if (!weft_model_pooling(model)) weft_sequence_new(&sequence, engine, &err);
        weft_tokenize(model, "The sea is", 10, WEFT_ADD_SPECIAL, &prompt, &n_prompt, &err);
    }
%s
    fputs(err.message, stderr);
    return err.status;
}
"""


def runnable(page):
    return [command for command in manual.commands(page) if not command.startswith(SKIPPED)]


def page_of(block):
    return block.page


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    stand_ins.write_files(folder)
    return folder


@pytest.fixture
def shell(tmp_path, files):
    with mock_hub.HubAndCache(tmp_path / "home") as hub:
        yield stand_ins.Shell(tmp_path, files, hub)


def test_every_block_runs_or_is_listed():
    kinds = {(block.page, block.language) for block in manual.BLOCKS}
    assert {kind for kind in kinds if kind[1] not in RUN_HERE} <= set(OTHER_BLOCKS) <= kinds
    for page in manual.PAGES:
        assert not re.search(r"```|~~~", manual.prose(page)), f"{page} has a block that was not read"


@pytest.mark.parametrize("start", SKIPPED)
def test_a_listed_command_is_still_in_the_manual(start):
    assert any(command.startswith(start) for page in manual.PAGES for command in manual.commands(page))


@pytest.mark.parametrize("page", [page for page in manual.PAGES if runnable(page)])
def test_commands(shell, page):
    """In the page's order and in one folder, so that a command may use what an earlier one made."""
    for command in runnable(page):
        if re.match(r"(build/)?weft serve\b", command):
            with shell.serve(command) as server:
                assert server.get("/health") == {"status": "ok"}
        elif command.startswith("curl "):
            model = "embedder.gguf" if "/embeddings" in command else "model.gguf"
            with shell.serve(f"weft serve -m {model}") as server:
                assert json.loads(shell.curl(command, server))
        else:
            # Left alone, a comparison goes on for ten seconds or more.
            output = shell.run(command + (" -r 2" if "--against" in command else ""))
            assert output or not re.search(r"weft (chat|complete|bench|tokenize|template) [^>]*$", command)


@pytest.mark.parametrize("block", C_BLOCKS, ids=page_of)
def test_c(shell, block):
    is_whole = "int main" in block.text
    (shell.folder / "block.c").write_text(block.text if is_whole else C_PROGRAM % block.text)
    shell.run("cc -std=c11 -Wall -Wextra -Werror block.c -Iinclude -Lbuild -lweft -o block")
    if is_whole:
        assert shell.run("./block model.gguf The")
    else:
        shell.run(f"./block {'embedder' if 'weft_embed' in block.text else 'model'}.gguf")


@pytest.mark.parametrize("block", manual.blocks("gbnf"), ids=page_of)
def test_grammars(shell, block):
    assert shell.run(f"weft complete -m model.gguf -p The --grammar {shlex.quote(block.text)}")
