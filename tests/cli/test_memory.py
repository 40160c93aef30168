"""What does not fit in memory is refused in advance, and a failed allocation ends with a message.

A few evenly spaced allocations fail by default, and all of them with WEFT_FAIL_EACH=1.
"""

import contextlib
import http.client
import json
import mmap
import os
import re
import shutil

import pytest

import harness
import serving
import synthetic
from synth_model import Shape

ALLOCATOR = harness.BINARY.parent / "tests" / "bin" / "libfailing_allocator.so"
MIB = 1 << 20
# 24 layers of 8 key heads of 128 values, in F16 keys and values.
SHAPE = Shape("llama", 24, 1024, 1024, 8, 8, 128, 300, tied=True)
TOKEN_BYTES = 24 * 8 * 128 * 2 * 2
HUGE = 2**31 - 1
SHORTAGE = re.compile("[Mm]emory|cannot start .*thread")


@pytest.fixture(scope="module")
def large_model(tmp_path_factory):
    """Its weights are a hole in the file: 336 MiB of zeros."""
    return synthetic.write_hollow(tmp_path_factory.mktemp("large") / "large.gguf", SHAPE)


def within(n_mib):
    if harness.is_sanitized() or harness.EMULATOR or not shutil.which("prlimit"):
        pytest.skip("needs prlimit, and no sanitizer or emulator")
    return {"prefix": ("prlimit", f"--data={n_mib * MIB}")}


def completion(model, *flags):
    return ("complete", "-m", model, "-p", "", "-n", 0, "-t", 1, "-b", 1, *flags)


@pytest.mark.parametrize(
    "command",
    [
        ("complete", "-p", "a"),
        ("chat", "-p", "a"),
        ("serve", "--port", 0),
        ("embed", "-p", "a"),
        ("perplexity", "-p", "a"),
    ],
)
def test_a_huge_context_is_refused_before_the_weights_are_loaded(large_model, command):
    message = harness.refusal(*command, "-m", large_model, "-c", HUGE)
    # Once they are loaded, the weights are no longer among the needs.
    sizes = re.search(
        r"\((\S+) MiB for the weights, (\S+) GiB for the cache .* only \S+ .iB is free", message
    )
    assert sizes, message
    assert float(sizes[1]) == pytest.approx(large_model.stat().st_size / MIB, rel=0.01)
    assert float(sizes[2]) == pytest.approx(HUGE * TOKEN_BYTES / 2**30, rel=0.01)
    assert "(-c, -ctk q8_0 -ctv q8_0, --no-repack, -b)" in message


def test_weights_that_do_not_fit_can_stay_in_the_file(large_model):
    message = harness.refusal(*completion(large_model), **within(200))
    assert re.search(r"weights need 33\d\.\d MiB, and only 1\d\d\.\d MiB is free under `ulimit -d`", message)
    assert "--no-repack" in message and "quantisation" in message


def test_the_default_context_shrinks_and_a_given_one_does_not(large_model):
    command = completion(large_model, "--no-repack")
    said = harness.run(*command, **within(100)).stderr
    [chosen] = map(int, re.findall(r"the context is (\d+) tokens, since the model's \d+ would not fit", said))
    assert 50 * MIB < chosen * TOKEN_BYTES < 88 * MIB
    assert f"{chosen} tokens fit" in harness.refusal(*command, "-c", 1100, **within(100))
    assert (
        "would not fit"
        not in harness.run(*command, "-c", 1100, *harness.QUANTIZED_CACHE, **within(100)).stderr
    )


def test_a_draft_model_counts_too(large_model):
    command = completion(large_model, "--no-repack", "-c", 768, "-md", large_model)
    assert re.search(r"\(144\.\d MiB for the cache", harness.refusal(*command, **within(100)))


class Failures:
    """Steers tests/unit/faults/preload.c."""

    def __init__(self, path):
        path.write_bytes(bytes(24))
        with path.open("r+b") as file:
            self.plan = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self.env = {"LD_PRELOAD": ALLOCATOR, "FAILURE_PLAN": path}

    def set(self, first=0, last=0):
        self.plan[2] = 0
        self.plan[0], self.plan[1] = 0, first
        self.plan[2] = last

    def each(self, n_picks, n_more=2**62):
        """Sets each plan in turn, for as many allocations as the last run made: one fails, and then more."""
        n_calls = self.plan[0]
        assert n_calls > n_picks
        step = 1 if os.environ.get("WEFT_FAIL_EACH") else n_calls // n_picks
        for first in range(step // 2 + 1, n_calls + 1, step):
            self.set(first, first)
            yield f"allocation {first} of {n_calls}"
            if self.plan[0] > first:
                self.set(first, first + n_more)
                yield f"allocation {first} of {n_calls} and on"
        self.set()


@pytest.fixture
def failures(tmp_path):
    if not ALLOCATOR.exists() or harness.is_sanitized() or harness.EMULATOR:
        pytest.skip("the failing allocator needs glibc, and no sanitizer or emulator")
    return Failures(tmp_path / "plan")


CHAT = {
    "messages": [{"role": "user", "content": "The sea is wide and deep"}],
    "max_tokens": 3,
    "temperature": 0,
}
TEMPLATE = ("--chat-template", "{{ messages[0].content }}")
RUNNING = ("-m", "MODEL", "-t", 1, "-p", "The sea is wide and deep")
COMMANDS = {
    "complete": ("complete", *RUNNING, "-n", 3, "-s", 1, "-r", "END", "--grammar", "root ::= [a-z]+"),
    "chat": ("chat", *RUNNING, "-n", 3, "-s", 1, *TEMPLATE),
    "embed": ("embed", *RUNNING, "--pooling", "mean", "--embd-output-format", "json"),
    "tokenize": ("tokenize", "-m", "MODEL", "-f", harness.TEXT),
    "template": ("template", "-m", "MODEL", "--stdin", *TEMPLATE),
    "perplexity": ("perplexity", *RUNNING, "-c", 8, "-o", "json"),
    "quantize": ("quantize", "MODEL", "out.gguf", "Q8_0", "-t", 1),
    "info": ("info", "-m", "MODEL"),
}


def without_timings(text):
    return re.sub(r'"\w*(seconds|per_second)\w*": *[\d.e+-]+', "", text)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_succeeds_or_says_that_memory_ran_out(failures, tiny_gguf, tmp_path, name):
    args = [tiny_gguf("tiny-qwen3", "F16") if arg == "MODEL" else arg for arg in COMMANDS[name]]
    output = tmp_path / "out.gguf"

    def run(status):
        output.unlink(missing_ok=True)
        request = json.dumps(CHAT) if name in ("template", "chat") else ""
        result = harness.run(*args, status=status, env=failures.env, cwd=tmp_path, stdin=request)
        return result, (without_timings(result.stdout), output.exists() and output.read_bytes())

    expected = run(0)[1]
    n_refusals = 0
    for plan in failures.each(4):
        result, outputs = run(None)
        if result.returncode == 0:
            assert outputs == expected or "cannot run" in result.stdout, plan
        else:
            assert result.returncode == 1 and SHORTAGE.search(result.stderr), f"{plan}: {result.stderr}"
            assert os.listdir(tmp_path) == ["plan"], plan
            n_refusals += 1
    assert n_refusals > 0


REQUESTS = {
    "/v1/chat/completions": CHAT | {"response_format": {"type": "json_object"}},
    "/v1/messages": CHAT | {"stream": True},
}


@pytest.mark.parametrize("path", REQUESTS)
def test_the_server_outlives_a_failed_allocation(failures, tiny_gguf, path):
    with serving.Server(
        "-m", tiny_gguf("tiny-qwen3", "F16"), "-c", 256, *TEMPLATE, env=failures.env
    ) as server:

        def ask():
            response = server.request("POST", path, REQUESTS[path])
            texts = re.findall(r'"(?:content|text)":("(?:[^"\\]|\\.)*")', response.text)
            return response, "".join(map(json.loads, texts))

        expected = ask()[1]
        failures.set()
        assert expected and ask()[1] == expected
        for plan in failures.each(20, n_more=20):
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                response, text = ask()
                assert text == expected or SHORTAGE.search(response.text), f"{plan}: {response}"
                assert response.status == 200 or response.status >= 500, f"{plan}: {response}"
            assert server.process.poll() is None, f"{plan}: {server.log}"
        assert ask()[1] == expected


def test_a_server_without_any_memory_ends_with_a_message(failures, tiny_gguf):
    server = serving.Server("-m", tiny_gguf("tiny-qwen3", "F16"), "-c", 256, env=failures.env)
    try:
        failures.set(1, 2**62)
        with server.connect():
            assert server.process.wait(serving.PATIENCE) == 1
        assert "out of memory" in server.log
    finally:
        server.process.kill()
        server.folder.cleanup()
