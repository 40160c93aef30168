"""Command lines, variables and program names that were written for llama.cpp."""

import json
import math
import os
import resource
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

import harness
from llama_cpp_options import PROGRAMS
from mock_hub import REPO
from serving import Server
from test_folders import YARN, Folder

MODEL = harness.FIXTURES / "tiny-llama"
SHORT = ("-m", MODEL, "-n", 6, "-s", 1, "-t", 1)
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
# Refuses every conversation, and so shows its first message.
SHOWS_FIRST = "{{ raise_exception(messages[0].role ~ '=' ~ messages[0].content | tojson) }}"


def complete(*flags, **options):
    return harness.run("complete", *SHORT, "-p", "The", *flags, **options)


def notices(result):
    return [line.split()[1] for line in result.stderr.splitlines() if "has no effect" in line]


@pytest.fixture(scope="module")
def plain():
    return complete().stdout


# The three kinds


def test_an_option_without_effect_gets_one_line(plain):
    line = "-ngl 99 --n_gpu_layers -1 -fa -ub 64 --no-mmap --color on --mirostat 0 --xtc-probability=0.00"
    result = complete(*line.split(), "--jinja")
    assert result.stdout == plain
    expected = "--n_gpu_layers -fa -ub --no-mmap --color --mirostat --xtc-probability --jinja"
    assert notices(result) == expected.split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("complete --lora secret", "--lora is not supported"),
        ("complete --lora secret -ngl 1 --mirostat 2", "describes it. --mirostat is not supported"),
        ("complete --mirostat 0 --mirostat 0.5", "--mirostat is not supported"),
        ("complete --mirostat=", "--mirostat is not supported"),
        ("complete --mirostat 0x", "--mirostat is not supported"),
        ("complete --context-shift", "--context-shift is not supported"),
        ("complete -sys secret", "add -cnv"),
        ("complete -ngl", "-ngl needs a value"),
        ("complete --control-vector-layer-range 1", "needs a value"),
        ("complete --swa-full=1", "takes no value"),
        ("complete --cache-reuse 1", "does not apply"),
        ("complete -cnv -no-cnv", "contradicts"),
        ("complete --yarn-ext-factor 0.5", "expected -1, 0 or 1"),
        ("chat --mmproj secret", "--mmproj is not supported"),
        ("chat --no-jinja", "--no-jinja is not supported"),
        ("serve --ssl-key-file secret", "--ssl-key-file is not supported"),
        ("serve --no-slots", "--no-slots is not supported"),
        ("bench -embd 0,1", "-embd is not supported"),
        ("bench --repack 0,1", "--repack: expected true"),
        ("quantize --pure a b Q8_0", "--pure is not supported"),
        ("quantize a b Q8_0 many", "THREADS: expected"),
    ],
)
def test_refusals(weft, line, words):
    message = weft(*shlex.split(line), status=2).stderr
    assert words in message
    assert "secret" not in message
    assert message.count("\n") == 1


def test_an_option_may_be_idle_in_one_command_only(weft):
    result = weft("embed", "-m", harness.FIXTURES / "encoders" / "bert", "-p", "a", "--mirostat", 2, "-s", 1)
    assert notices(result) == ["--mirostat", "-s"]


# The environment


def test_variables_are_honoured(weft, plain):
    env = {"LLAMA_ARG_MODEL": MODEL, "LLAMA_ARG_N_PREDICT": 6, "LLAMA_ARG_THREADS": 3, "LLAMA_ARG_TOP_K": ""}
    result = weft("complete", "-p", "The", "-s", 1, env=env)
    assert result.stdout == plain
    assert "3 threads" in result.stderr
    assert "2 threads" in weft("complete", "-n", 1, env=env | {"WEFT_THREADS": 2}).stderr
    assert "1 thread\n" in complete(env=env | {"LLAMA_ARG_HF_REPO": "no/such"}).stderr
    assert "LLAMA_ARG_CTX_SIZE: expected" in complete(env={"LLAMA_ARG_CTX_SIZE": "x"}, status=2).stderr


def test_variables_without_effect_get_a_line(plain):
    env = {"LLAMA_ARG_N_GPU_LAYERS": 99, "LLAMA_ARG_NO_MMAP": 1, "LLAMA_ARG_CONTEXT_SHIFT": "false"}
    silent = {"LLAMA_ARG_SWA_FULL": 0, "LLAMA_ARG_PORT": 1}
    result = complete(env=env | silent | {"LLAMA_ARG_NOVEL": 1})
    assert result.stdout == plain
    assert sorted(notices(result)) == sorted([*env, "LLAMA_ARG_NOVEL"])


def test_an_unsupported_variable_is_refused_unless_a_flag_overrides_it():
    env = {"LLAMA_ARG_CONTEXT_SHIFT": 1}
    assert "LLAMA_ARG_CONTEXT_SHIFT is not supported" in complete(env=env, status=2).stderr
    assert notices(complete("--no-context-shift", env=env)) == ["--no-context-shift"]
    assert "LLAMA_ARG_NO_JINJA is not" in complete(env={"LLAMA_ARG_NO_JINJA": 1}, status=2).stderr
    assert "LLAMA_ARG_JINJA: expected" in complete(env={"LLAMA_ARG_JINJA": "maybe"}, status=2).stderr


# Links


@pytest.fixture
def linked(tmp_path, monkeypatch):
    def run(program, *args, **options):
        if not (tmp_path / program).exists():
            (tmp_path / program).symlink_to(harness.BINARY)
        with monkeypatch.context() as patch:
            patch.setattr(harness, "COMMAND", [*harness.EMULATOR, str(tmp_path / program)])
            return harness.run(*args, **options)

    return run


@pytest.mark.parametrize(("program", "command"), PROGRAMS.items())
def test_a_link_is_its_command(linked, program, command):
    assert linked(program, "--usage").stdout.startswith(f"Usage: weft {command} ")


def test_a_link_needs_no_arguments(linked):
    env = {"LLAMA_ARG_MODEL": MODEL, "LLAMA_ARG_N_PREDICT": 2}
    assert "generation:" in linked("llama-completion", env=env).stderr
    assert linked("llama-bench", "--version").stdout == harness.run("--version").stdout
    assert "Commands:" in linked("weft-nightly", status=2).stderr


def test_llama_server_set_up_by_variables(tmp_path):
    (tmp_path / "llama-server").symlink_to(harness.BINARY)
    settings = {"MODEL": MODEL, "PORT": 0, "THREADS": 1, "ALIAS": "ours", "CTX_SIZE": 128}
    settings |= {"API_PREFIX": "/llm", "NO_WEBUI": 1, "N_PREDICT": 3, "REASONING": "false"}
    settings |= {"CHAT_TEMPLATE": "{{ raise_exception(word ~ enable_thinking) }}", "ENDPOINT_METRICS": 1}
    env = {f"LLAMA_ARG_{name}": value for name, value in settings.items()}
    env |= {"LLAMA_API_KEY": "one,two", "LLAMA_CHAT_TEMPLATE_KWARGS": '{"word": "thinks="}'}
    start = [*harness.EMULATOR, str(tmp_path / "llama-server")]
    with Server("-ngl", 99, "--cache-reuse", 256, "--no-escape", env=env, start=start) as server:
        assert server.port != 8080
        assert server.log.count("has no effect") == 3
        key: dict[str, Any] = {"headers": {"Authorization": "Bearer two"}}
        server.get("/llm/v1/models", status=401)
        model = server.get("/llm/v1/models", **key)["data"][0]
        assert (model["id"], model["meta"]["n_ctx"]) == ("ours", 128)
        assert server.request("GET", "/llm/", **key).status == 404
        reply = server.post("/llm/v1/completions", {"prompt": "The", "ignore_eos": True}, **key)
        assert reply["usage"]["completion_tokens"] == 3
        chat = {"messages": [{"role": "user", "content": "Hi"}]}
        assert "thinks=False" in server.request("POST", "/llm/v1/chat/completions", chat, **key).text
    env["LLAMA_ARG_HOST"] = tmp_path / "absent" / "weft.sock"
    assert "weft.sock" in harness.refusal("serve", env=env, timeout=60)


def test_conversation_flags_choose_the_command(linked, plain):
    assert linked("llama-cli", *SHORT, "-p", "The", "-st", "-no-cnv").stdout == plain
    flags = (*SHORT, "-p", "The", "-sys", "Hm", "--chat-template", TEMPLATE)
    reply = harness.run("chat", *flags).stdout
    assert reply.strip() != plain.strip()
    assert [linked("llama-completion", *flags, flag).stdout for flag in ("-cnv", "-st")] == [reply, reply]
    assert "generation:" in complete("-r", "-cnv").stderr


def test_llama_benchs_command_line(linked, tiny_gguf):
    models = [str(MODEL), str(tiny_gguf())]
    line = "-p 2 -n 0 -r 1 -t 1 -o json -ngl 0,99 -fa 1 -mmp 0 -embd 0 --repack 0 --progress"
    result = linked("llama-bench", "-m", ",".join(models), *line.split(), env={"LLAMA_ARG_THREADS": "x"})
    assert [(row["model_filename"], row["repack"]) for row in json.loads(result.stdout)] == [
        (model, False) for model in models
    ]


def test_llama_quantizes_operands(linked, tiny_gguf, tmp_path):
    source = shutil.copy(tiny_gguf("tiny-llama", "F32"), tmp_path / "in.gguf")
    linked("llama-quantize", source, 7, 1)
    linked("llama-quantize", source, tmp_path / "short", "q4_k", 2)
    linked("llama-quantize", source, "f16", "Q4_K_M", cwd=tmp_path)
    harness.run("quantize", source, tmp_path / "named", "Q8_0")
    assert (tmp_path / "ggml-model-Q8_0.gguf").read_bytes() == (tmp_path / "named").read_bytes()
    assert (tmp_path / "short").read_bytes() == (tmp_path / "f16").read_bytes()


# Chat


def test_a_single_turn_reads_one_message(weft):
    flags = ("chat", *SHORT, "--chat-template", TEMPLATE)
    assert weft(*flags, "-st", stdin="\nOne\nTwo\n").stdout == weft(*flags, "-p", "One\nTwo").stdout


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_system_prompt_from_a_file(tmp_path, encoding, newline):
    (tmp_path / "system").write_text("Be\\n\nbrief.\n", encoding=encoding, newline=newline)
    flags = ("-sysf", tmp_path / "system", "--chat-template", SHOWS_FIRST)
    assert 'system="Be\\\\n\\nbrief."' in harness.refusal("chat", *SHORT, "-p", "Hi", *flags)


def test_an_empty_system_prompt_file_is_no_message(tmp_path):
    (tmp_path / "system").write_text("\n")
    flags = ("-sysf", tmp_path / "system", "--chat-template", SHOWS_FIRST)
    message = harness.refusal("chat", *SHORT, "-p", "Hi", *flags)
    assert "is empty" in message
    assert 'user="Hi"' in message


def test_a_template_on_the_command_line(weft):
    request = json.dumps([{"role": "user", "content": "Hi"}])
    flags = ("template", "-m", MODEL, "--stdin", "--chat-template")
    chatml = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert weft(*flags, "chatml", stdin=request).stdout == chatml
    assert "neither Jinja nor chatml" in weft(*flags, "llama3", stdin=request, status=2).stderr
    assert "--chat-template: " in weft(*flags, "{{ a", stdin=request, status=2).stderr
    env = {"LLAMA_ARG_CHAT_TEMPLATE_FILE": "/nonexistent"}
    assert 'user="Hi"' in harness.refusal("chat", *SHORT, "-p", "Hi", "--chat-template", SHOWS_FIRST, env=env)


def test_perplexity_expands_escapes(weft):
    flags = ("perplexity", "-m", MODEL, "-c", 8, "--chunks", 1, "-t", 1, "-p")
    expanded, literal = (weft(*flags, line * 20).stdout for line in ("a\n", "a\\n"))
    assert literal == expanded != weft(*flags, "a\\n" * 20, "--no-escape").stdout


# Loading and running


def digest(model, flags=""):
    return harness.digest(model, "-c", 80, "-t", 1, *flags.split())


@pytest.fixture(scope="module")
def unscaled(tmp_path_factory):
    rope = {"rope_type": "default", "rope_theta": 77.0}
    return Folder("tiny-qwen3", tmp_path_factory.mktemp("rope"), rope_parameters=rope).path


YARN_FLAGS = "--rope-scale 8 --yarn-orig-ctx 64"


@pytest.mark.parametrize(
    ("flags", "rope"),
    [
        ("--rope-freq-base 1000", {"rope_type": "default", "rope_theta": 1000.0}),
        ("--rope-scale 2 --rope-freq-scale 0.25", {"rope_type": "linear", "factor": 4.0}),
        (f"--rope-scaling yarn {YARN_FLAGS}", YARN),
        (f"--yarn-ext-factor 1 {YARN_FLAGS} --yarn-beta-fast -1 --rope-freq-base 0", YARN),
        (f"--rope-scaling yarn {YARN_FLAGS} --yarn-ext-factor 0", {"rope_type": "linear", "factor": 8.0}),
        (
            f"--rope-scaling yarn {YARN_FLAGS} --yarn-beta-fast 4 --yarn-beta-slow 0.5",
            YARN | {"beta_fast": 4, "beta_slow": 0.5},
        ),
        (
            f"--rope-scaling yarn {YARN_FLAGS} --yarn-attn-factor {1.5 / (1 + 0.1 * math.log(8))}",
            YARN | {"attention_factor": 1.5},
        ),
    ],
)
def test_rope_flags_equal_the_same_settings_in_the_model(unscaled, tmp_path, flags, rope):
    configured = Folder("tiny-qwen3", tmp_path, rope_parameters={"rope_theta": 77.0} | rope).path
    assert digest(unscaled, flags) == digest(configured) != digest(unscaled)


def test_rope_scaling_can_be_turned_off(unscaled):
    assert digest(harness.FIXTURES / "tiny-qwen3", "--rope-scaling none --rope-freq-base 77") == digest(
        unscaled
    )


def test_yarn_stretches_the_default_context(unscaled):
    flags = ("-f", harness.TEXT, "--rope-scaling", "yarn", "--rope-scale", 2.5, "--yarn-orig-ctx", 8)
    assert "context size (20 tokens)" in harness.refusal("complete", "-m", unscaled, *flags)


def test_rope_flags_that_cannot_apply(weft):
    assert "no RoPE" in harness.refusal("complete", "-m", harness.FIXTURES / "tiny-gpt2", "--rope-scale", 2)
    assert "more than 1" in complete("--rope-freq-base", 0.5, status=2).stderr


@pytest.mark.parametrize("threads", ["-t 1 -tb 3", "-t 3 -tb 1"])
def test_batch_threads_change_no_result(plain, threads):
    assert complete(*threads.split()).stdout == plain


def status_while_waiting(*flags):
    """/proc's numbers for a chat that has loaded its model."""
    if harness.EMULATOR or harness.is_sanitized() or not Path("/proc/self/status").exists():
        pytest.skip("needs Linux, and neither an emulator nor a sanitizer")
    command = [*harness.COMMAND, "chat", *map(str, (*SHORT, "--chat-template", TEMPLATE, "-v", *flags))]
    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen(command, env=harness.environment(), text=True, **pipes) as process:
        print("Hi", file=process.stdin, flush=True)
        assert process.stderr and "generation:" in process.stderr.readline()
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        process.communicate()
    return {name: int(rest[0]) for name, *rest in map(str.split, lines) if name in ("Threads:", "VmLck:")}


def test_batch_threads_are_started():
    assert status_while_waiting("-tb", 3) == {"Threads:": 1 + 3, "VmLck:": 0}  # the main one waits


@pytest.mark.parametrize("flags", ["--mlock", "-lm mmap+mlock --no-repack"])
def test_mlock_locks_the_weights(flags):
    n_bytes = sum(path.stat().st_size for path in MODEL.glob("*.safetensors"))
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 2 * n_bytes:
        pytest.skip("ulimit -l is too low")
    assert status_while_waiting(*flags.split())["VmLck:"] * 1024 == pytest.approx(n_bytes, rel=0.1)


def test_a_failed_lock_is_only_a_notice(plain):
    tools = ["prlimit", "--memlock=0"] + (
        ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    )
    if harness.is_sanitized() or not shutil.which("prlimit") or subprocess.run([*tools, "true"]).returncode:
        pytest.skip("cannot take away the right to lock memory")
    result = complete("--mlock", prefix=tools)
    assert result.stdout == plain
    assert "ulimit -l" in result.stderr


def test_a_repositorys_file_by_name(weft, hub):
    hub.files = {name: name.encode() for name in ("a-Q4_K_M.gguf", "old/a-Q4_K_M.gguf", "README.md")}
    path = weft("pull", "-hf", f"{REPO}:Q8_0", "-hff", "old/a-Q4_K_M.gguf", "-hft", "key", env=hub.env).stdout
    assert Path(path.strip()).read_text() == "old/a-Q4_K_M.gguf"
    assert [(request.file, request.authorization) for request in hub.downloads()] == [
        ("old/a-Q4_K_M.gguf", "Bearer key")
    ]
    assert "no file b.gguf; its quants are Q4_K_M" in harness.refusal(
        "pull", REPO, "-hff", "b.gguf", env=hub.env
    )
    assert "not a GGUF model" in harness.refusal("pull", REPO, "-hff", "README.md", env=hub.env)


def test_a_named_file_is_found_in_the_cache(weft, hub, tiny_gguf, plain):
    hub.files = {"a-Q4_K_M.gguf": b"not this", "b.gguf": tiny_gguf("tiny-llama", "F32").read_bytes()}
    env = hub.env | {"LLAMA_ARG_HF_REPO": REPO, "LLAMA_ARG_HF_FILE": "b.gguf"}
    flags = ("complete", *SHORT[2:], "-p", "The")
    assert "not in the cache" in harness.refusal(*flags, "--offline", env=env)
    assert hub.requests == []
    assert weft(*flags, env=env).stdout == weft(*flags, "--offline", env=env).stdout == plain
    assert notices(complete(env=env)) == ["-hff"]


def test_a_wrong_choice_is_quoted_as_it_was_typed():
    assert "not 'true'" in harness.run("complete", "--numa", "true", status=2).stderr


def test_a_configuration_file_is_not_passed_over(linked, plain, tmp_path):
    config, env = tmp_path / "llama.cpp" / "config.ini", {"XDG_CONFIG_HOME": tmp_path}
    config.parent.mkdir()
    config.write_text("[*]\n; api-key = old\nngl = 99\n api-key=secret\n")
    message = linked("llama-server", "-m", MODEL, "--port", 0, env=env, status=2, timeout=30).stderr
    assert f"'{config}' sets api-key," in message and "secret" not in message
    assert linked("llama-completion", *SHORT, "-p", "The", env=env).stdout == plain
