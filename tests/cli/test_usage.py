"""Flags, help, exit codes and the standard streams, which all commands share."""

import errno
import os
import pty
import re
import resource
import shlex
import signal
import subprocess
import termios
import time

import pytest

import harness
import surface

COMMANDS = sorted(name for subject, name in surface.recorded("flags") if subject == "commands")
MODEL = harness.FIXTURES / "tiny-llama"
WRITERS = [
    ("--version",),
    ("complete", "--help"),
    ("complete", "-m", MODEL, "-p", "The", "-n", 8, "-s", 1),
    ("tokenize", "-m", MODEL, "-f", harness.TEXT),
    ("bench", "-m", MODEL, "-p", 2, "-n", 0, "-r", 1, "-o", "json"),
    ("perplexity", "-m", MODEL, "-f", harness.TEXT, "-c", 8, "--chunks", 1),
    ("embed", "-m", harness.FIXTURES / "encoders" / "bert", "-p", "The"),
    ("check", "norm"),
    ("chat", "-m", MODEL, "--chat-template", "chatml", "-p", "Hi", "-n", 8, "-s", 1),
    ("info",),
]


def run_into(args, **streams):
    command = [*harness.COMMAND, *map(str, args)]
    streams.setdefault("stderr", subprocess.PIPE)
    return subprocess.run(command, env=harness.environment(), timeout=300, **streams)


def test_version(weft):
    assert re.fullmatch(r"weft \d+\.\d+\.\d+\n", weft("--version").stdout)


def test_no_command_is_a_usage_error_that_lists_them(weft):
    result = weft(status=2)
    assert result.stdout == ""
    assert result.stderr == weft("--help").stdout
    assert all(f"\n  {command} " in result.stderr for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_parses(weft, command):
    page = weft(command, "--help").stdout
    assert page == weft("help", command).stdout
    example = shlex.split(page.split("Example:\n")[1])
    assert example[:2] == ["weft", command]
    assert weft(*example[1:], "-h").stdout == page


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compelte", "did you mean 'complete'"),
        ("tokenise", "did you mean 'tokenize'"),
        ("benchmark", "did you mean 'bench'"),
        ("version", "did you mean '--version'"),
        ("frobnicate", "unknown command 'frobnicate' ("),
        ("-m x", "a command must come before"),
        ("complete --tmep 1", "did you mean '--temp'"),
        ("complete -temp 1", "did you mean '--temp'"),
        ("complete --" + "x" * 3000, "unknown option"),
        ("complete --ids", "--ids does not apply"),
        ("complete -n", "-n needs a value"),
        ("complete -n 1x", "-n: expected a whole number"),
        ("complete -n 99999999999999999999", "-n: expected a whole number"),
        ("complete -t 2000", "to 1024"),
        ("complete -b 0", "from 1"),
        ("complete --temp nan", "--temp: expected a number"),
        ("complete --top-p 0,9", "from 0 to 1"),
        ("complete -s -2", "-s: expected"),
        ("complete -ctk q3", "one of f16, f32"),
        ("complete --ignore-eos=1", "takes no value"),
        ("complete -m x hello", "unexpected argument 'hello'"),
        ("complete -p hello", "no model"),
        ("complete -m x -hf y/z", "takes one model"),
        ("complete -m x -p a -f b", "only one of"),
        ("complete -m x --isa avx3", "avx3"),
        ("tokenize -m x", "no text"),
        ("quantize a b", "IN OUT TYPE"),
        ("quantize a b Q9", "choose Q4_K_M"),
        ("pull", "OWNER/REPO"),
        ("perplexity -m x", "no text"),
        ("perplexity -m x --kl-divergence", "needs --kl-divergence-base"),
        ("perplexity -m x -f y --chunks 0", "nothing to score"),
        ("bench -m x -p 0 -n 0", "nothing to time"),
        ("bench -m x -p 1,,2", "expected a list"),
        ("bench -m x -p 8-4", "expected a list"),
        ("bench -m x -p 0-4*2", "expected a list"),
        ("bench -m x -p 1-1000", "more than 64"),
        ("bench -m x -pg 5", "expected a pair"),
        ("bench -m x --profile -o csv", "--profile needs"),
        ("bench -m x --against '--no-repak'", "--against: unknown option '--no-repak'; did you mean"),
        ("bench -m x --against '-t 1,2'", "one value"),
        ("bench -m x --against '-p 4'", "does not apply"),
        ("bench -m x --against '-m \"y'", "not closed"),
    ],
    ids=lambda value: value[:40],
)
def test_usage_errors(weft, line, words):
    result = weft(*shlex.split(line), status=2)
    assert result.stdout == ""
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_flag_beats_the_environment_which_beats_the_default(weft):
    env = {"WEFT_MODEL": MODEL, "WEFT_THREADS": 3}
    assert "3 threads" in weft("complete", "-n", 1, env=env).stderr
    assert "1 thread\n" in weft("complete", "-n", 1, "--threads=1", "--top_k", 1, env=env).stderr
    assert "WEFT_THREADS: expected" in weft("complete", env={"WEFT_THREADS": "many"}, status=2).stderr


def test_a_mistyped_path_is_not_taken_for_a_repository(tmp_path):
    options = {"cwd": tmp_path, "env": {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path}}
    assert "as a repository" in harness.refusal("info", "models/tpyo", **options)
    (tmp_path / "models").mkdir()
    assert "repository" not in harness.refusal("info", "models/tpyo", **options)


@pytest.mark.parametrize("args", WRITERS, ids=lambda args: args[0])
@pytest.mark.parametrize("fault", ["closed pipe", "full disk", "closed stream"])
def test_a_failed_write_is_a_failure_with_a_message(args, fault, tmp_path):
    if fault == "closed pipe":
        reader, writer = os.pipe()
        os.close(reader)
        result = run_into(args, stdout=writer)
        os.close(writer)
    elif fault == "full disk":
        with open(tmp_path / "out", "wb") as out:
            no_room = (resource.RLIMIT_FSIZE, (0, 0))
            result = run_into(args, stdout=out, preexec_fn=lambda: resource.setrlimit(*no_room))
    else:
        result = run_into(args, preexec_fn=lambda: os.close(1))
    assert result.returncode == 1
    cause = {"closed pipe": errno.EPIPE, "full disk": errno.EFBIG, "closed stream": errno.EBADF}[fault]
    assert f"cannot write the output: {os.strerror(cause)}".encode() in result.stderr


def test_a_chat_ends_with_its_reader():
    command = [*harness.COMMAND, "chat", "-m", str(MODEL), "--chat-template", "chatml", "-n", "4", "-s", "1"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=harness.environment(), bufsize=0, stdin=pipe, stdout=pipe) as process:
        assert process.stdin and process.stdout
        process.stdout.close()
        process.stdin.write(b"Hello\n")
        assert process.wait(120) == 1  # though more input may come


def test_progress_shows_only_on_a_terminal(weft, tmp_path):
    args = ("quantize", MODEL, tmp_path / "out.gguf", "Q8_0")
    assert "\r" not in weft(*args).stderr
    screen, terminal = pty.openpty()
    result = run_into(args, stdout=subprocess.PIPE, stderr=terminal)
    assert (result.returncode, result.stdout) == (0, b"")
    assert re.match(rb"\rquantising +\d+%", os.read(screen, 4096))
    os.close(terminal)
    os.close(screen)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_interrupt_leaves_the_earlier_file_and_no_other(interrupt, tmp_path):
    (tmp_path / "out").touch()
    screen, terminal = pty.openpty()
    command = [*harness.COMMAND, "quantize", str(MODEL), "out", "Q8_0"]
    termios.tcflow(terminal, termios.TCOOFF)  # holds weft at its first line of progress
    with subprocess.Popen(command, env=harness.environment(), cwd=tmp_path, stderr=terminal) as process:
        while len(os.listdir(tmp_path)) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(interrupt)
        termios.tcflow(terminal, termios.TCOON)
    os.close(terminal)
    os.close(screen)
    assert process.returncode == -interrupt
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == ""
