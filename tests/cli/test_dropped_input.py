"""Flags, variables and piped text are used or refused, and never passed over."""

import json
import os
import subprocess
from typing import Any

import pytest

import harness
from mock_hub import REPO

MODEL = harness.FIXTURES / "tiny-llama"
SERVE = ("serve", "-m", MODEL, "--port", 0)


@pytest.mark.parametrize("name", ["WEFT_API_KEY", "WEFT_API_KEY_FILE", "LLAMA_ARG_API_KEY_FILE"])
def test_an_empty_variable_for_keys_starts_no_server(weft, name):
    assert f"{name} is set but empty" in weft(*SERVE, env={name: ""}, status=2, timeout=30).stderr


def test_nor_does_a_key_under_a_wrong_name(weft):
    message = weft(*SERVE, env={"LLAMA_ARG_API_KEY": "secret"}, status=2, timeout=30).stderr
    assert "is LLAMA_API_KEY" in message and "secret" not in message


@pytest.mark.parametrize(
    "words",
    [
        "complete -p a -p b",
        "embed -f a --file=b",
        "chat -sys a -sysf b",
        "chat --chat-template chatml --chat-template-file b",
        "chat --chat-template-kwargs {} --chat-template-kwargs {}",
        "complete -j {} -j {}",
        "complete --grammar-file a --grammar-file b",
        "embed -q a -q b",
        "imatrix -o a -o b",
        "quantize --imatrix a --imatrix b",
    ],
)
def test_a_second_text_does_not_replace_the_first(weft, words):
    assert "give only one" in weft(*words.split(), status=2).stderr


def test_a_later_setting_beats_an_earlier_one(weft):
    flags = ("complete", "-m", MODEL, "-p", "The", "--temp", 0)
    assert (
        weft(*flags, "-n", 9, "-n", 2).stdout == weft(*flags, "-n", 2).stdout != weft(*flags, "-n", 9).stdout
    )


def test_info_describes_the_model_that_is_named(weft):
    assert "takes one model" in weft("info", MODEL, "-m", "other", status=2).stderr
    assert str(MODEL) in weft("info", MODEL, env={"WEFT_MODEL": "other"}).stdout


def test_a_file_of_a_repo_that_m_names(weft, hub, tiny_gguf):
    hub.files = {"m-Q8_0.gguf": b"the default", "other.gguf": tiny_gguf().read_bytes()}
    assert "other.gguf" in weft("info", "-m", REPO, "-hff", "other.gguf", env=hub.env).stdout


# It fails with the message that it was given.
CHAT = ("chat", "-m", MODEL, "--chat-template", "{{ raise_exception(messages[-1].content | tojson) }}")
COMPLETE = ("complete", "-m", MODEL, "-n", 8, "--temp", 0)
TOKENIZE = ("tokenize", "-m", MODEL, "--ids")


def shell(script, args, **options):
    """Runs a script in which "$@" is weft with those arguments."""
    return harness.run(*args, prefix=("sh", "-c", script, "sh"), **options)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('echo TEXT | "$@" -p "Repeat it"', r"TEXT\n\nRepeat it"),
        ('(sleep 0.3; echo TEXT) | "$@" -p "Repeat it"', r"TEXT\n\nRepeat it"),
        ('echo TEXT | "$@" -p "Repeat it" --stdin', r"TEXT\n\nRepeat it"),
        ('echo Repeat it > f; echo TEXT | "$@" -f f', r"TEXT\n\nRepeat it"),
        ('echo TEXT > f; "$@" -p "Repeat it" < f; exit', r"TEXT\n\nRepeat it"),
        ('echo TEXT | "$@" -f /dev/stdin', "TEXT"),
        (': | "$@" -p Hi', "Hi"),
        ('printf "One\\n\\nTwo\\n" | "$@" -st', r"One\n\nTwo"),
        ('printf "One\\nTwo\\n" > f; while read line; do "$@" -p $line || exit; done < f', "One"),
    ],
)
def test_piped_text_joins_the_message(script, message, tmp_path):
    assert f'"{message}"' in shell(script, CHAT, cwd=tmp_path, status=1).stderr


def test_other_commands_take_piped_text_too(weft):
    assert (
        weft(*COMPLETE, "-p", "and", stdin="The sea\n").stdout
        == weft(*COMPLETE, "-p", "The sea\n\nand").stdout
    )
    assert weft(*COMPLETE, stdin="The sea\n").stdout == weft(*COMPLETE, "-p", "The sea").stdout
    assert weft(*TOKENIZE, stdin="The sea").stdout == weft(*TOKENIZE, "-p", "The sea").stdout
    assert "would be left out" in weft(*TOKENIZE, "-p", "and", stdin="The sea", status=2).stderr


def test_the_lines_of_a_loop_are_never_taken_for_text(weft):
    loop = 'printf "a\\nb\\n" | while read line; do "$@" -p $line || exit; done'
    assert shell(loop, TOKENIZE).stdout == "".join(weft(*TOKENIZE, "-p", line).stdout for line in "ab")
    refused = shell(loop, COMPLETE, status=2)
    assert "add --stdin to use it, or add </dev/null" in refused.stderr and not refused.stdout


@pytest.mark.parametrize("script", ['"$@"; exit', 'exec "$@"'], ids=["inherited", "made for weft"])
def test_an_idle_pipe_hangs_nothing(weft, script):
    idle, kept_open = os.pipe()
    command = ["sh", "-c", script, "sh", *harness.COMMAND, *map(str, COMPLETE), "-p", "The"]
    result = subprocess.run(command, stdin=idle, capture_output=True, env=harness.environment(), timeout=60)
    os.close(idle)
    os.close(kept_open)
    assert result.returncode == 0 and result.stdout.decode() == weft(*COMPLETE, "-p", "The").stdout
    assert (b"without standard input" in result.stderr) == script.startswith("exec")


def test_text_that_comes_too_late_is_a_failure(tmp_path):
    os.mkfifo(tmp_path / "prompt")
    command = ["sh", "-c", '"$@"; exit', "sh", *harness.COMMAND, *map(str, COMPLETE), "-f", "prompt"]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=harness.environment(), **pipes) as process:
        with (tmp_path / "prompt").open("w") as prompt:  # weft opens it once it has stopped waiting
            assert process.stdin
            os.write(process.stdin.fileno(), b"late")
            prompt.write("The")
        assert b"too late" in process.communicate(timeout=60)[1]
    assert process.returncode == 1


def test_a_file_that_no_message_follows(weft):
    assert "was not sent" in weft(*CHAT, stdin=f"/read {harness.TEXT}\n", status=1).stderr


SCHEMA = {"$ref": "#/$defs/word", "$defs": {"word": {"const": "tide"}}}
NAMED = {"name": "word", "strict": True, "schema": SCHEMA}


@pytest.mark.parametrize(
    "wrapper",
    [
        NAMED,
        {"type": "json_schema", "json_schema": NAMED},
        {"response_format": {"type": "json_schema", "json_schema": NAMED}},
        {"type": "json_schema", **NAMED},
        {"type": "function", "function": {"name": "word", "parameters": SCHEMA}},
        {"name": "word", "input_schema": SCHEMA},
    ],
)
def test_a_schema_in_an_apis_wrapper_constrains(weft, wrapper, tmp_path):
    (tmp_path / "schema").write_text(json.dumps(wrapper))
    for flags in (("-jf", tmp_path / "schema"), ("-j", json.dumps(wrapper))):
        assert json.loads(weft(*COMPLETE, "-n", -1, "-p", "The", *flags).stdout) == "tide"
