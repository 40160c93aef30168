"""`weft batch`: the server's answers, in the input's order, however often it is stopped."""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

import encoders
import harness
import talker
from pseudo_terminal import Terminal
from serving import Server, wait_until
from talker import asking

LLAMA = harness.FIXTURES / "tiny-llama"
BERT = encoders.FOLDERS / "bert"
FLAGS = ("-m", LLAMA, "--chat-template", "chatml", "-n", 6)
FAILED_LINES = 3
# With these flags the line takes minutes, and no test waits for it.
SLOW, LONG = {"prompt": "A", "max_tokens": 199_000, "ignore_eos": True}, (*FLAGS, "-c", 200_000)
WORDS = harness.TEXT.read_text().split()


class Job:
    """An input and its output in a folder."""

    def __init__(self, folder):
        self.folder, self.input, self.output = folder, folder / "in.jsonl", folder / "out.jsonl"

    def write(self, lines):
        texts = [line if isinstance(line, str) else json.dumps(line, ensure_ascii=False) for line in lines]
        self.input.write_text("".join(f"{text}\n" for text in texts), "utf-8", "surrogateescape")
        return self

    def words(self, *flags):
        return ["batch", "-t", 1, *(flags or FLAGS), self.input, "-o", self.output]

    def run(self, *flags, **options):
        self.log = harness.run(*self.words(*flags), **options).stderr
        return self.results()

    def run_anew(self, *flags, **options):
        self.output.unlink(missing_ok=True)
        return self.run(*flags, **options)

    @contextlib.contextmanager
    def running(self, *flags, **options):
        """The run is killed at the end, unless it has ended."""
        command = [*harness.COMMAND, *map(str, self.words(*flags))]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, env=harness.environment(), **options
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def results(self):
        text = re.sub(rb'"created(_at)?":\d+,', b"", self.output.read_bytes())
        return [json.loads(line) for line in text.splitlines()]

    def refusal(self, *flags, status=1):
        """A run that is refused changes no file."""
        before = {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
        message = harness.run(*self.words(*flags), status=status).stderr
        assert {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()} == before
        return message


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def sampled(n):
    """Chats without seeds, whose three system messages take turns."""
    rng = random.Random(n)
    systems = [{"role": "system", "content": " ".join(WORDS[30 * i : 30 * i + 30])} for i in range(3)]
    return [{"messages": [systems[i % 3], {"role": "user", "content": rng.choice(WORDS)}]} for i in range(n)]


def body_of(result):
    return result["response"]["body"]


def text_of(result):
    return body_of(result)["choices"][0]["message"]["content"]


# Answers


def essence(body):
    """Without what differs between two of the server's own answers."""
    body.get("usage", {}).pop("prompt_tokens_details", None)
    return {key: value for key, value in body.items() if key not in ("id", "created", "timings")}


def assert_like_the_server(job, flags, requests):
    lines = [
        {"custom_id": f"request-{i}", "method": "POST", "url": url, "body": body}
        for i, (url, body) in enumerate(requests)
    ]
    results = job.write(lines).run(*flags, status=None)
    with Server(*flags) as server:
        for line, result in zip(lines, results, strict=True):
            seed = {"seed": result["seed"]} if "seed" in result else {}
            served = server.request("POST", line["url"], line["body"] | seed)
            assert (result["custom_id"], result["response"]["status_code"]) == (
                line["custom_id"],
                served.status,
            )
            assert essence(body_of(result)) == essence(served.json)
            assert (result["error"] is None) == (served.status == 200)
    return results


@pytest.mark.threads
def test_sampled_answers_are_the_servers(job):
    more = [asking("Hi", n=2, logprobs=True, top_logprobs=2), asking("Hi", seed=5), asking("Hi", top_p=2)]
    chats = [("/v1/chat/completions", body) for body in sampled(30) + more]
    plain = [("/v1/completions", {"prompt": prompt}) for prompt in ("The loom", ["A", "B"], [5, 6])]
    results = assert_like_the_server(job, FLAGS, chats + plain)
    assert [result["line"] for result in results if result["error"]] == [33]
    assert "seed" not in results[31]


def test_calls_and_reasoning_are_the_servers(job):
    model = talker.write(job.folder)
    chats = [asking("BOTH", tools=[talker.TIDE]), asking("THINK")]
    results = assert_like_the_server(job, ("-m", model), [("/v1/chat/completions", body) for body in chats])
    calls = body_of(results[0])["choices"][0]["message"]["tool_calls"]
    assert len({call["id"] for call in calls}) == 2
    assert text_of(results[1]) == "Forty-two"
    assert job.run_anew("-m", model) == job.run_anew("-m", model, "-np", 1)


@pytest.mark.threads
def test_a_lines_model_picks_one_of_several(job, tiny_gguf):
    models = job.folder / "models"
    models.mkdir()
    shutil.copy(tiny_gguf("tiny-llama"), models / "llama.gguf")
    shutil.copy(tiny_gguf("tiny-gpt2"), models / "gpt2.gguf")
    harness.run("quantize", BERT, models / "bert.gguf", "F32")
    (models / "cut.gguf").write_bytes((models / "llama.gguf").read_bytes()[:-999])
    texts = [
        ("/v1/completions", {"model": name, "prompt": "A"}) for name in ("llama", "gpt2", "cut", "absent")
    ]
    vectors = ("/v1/embeddings", {"model": "bert", "input": ["the tide", "the mill"]})
    flags = ("--models-dir", models, "--models-max", 1, "-n", 4)
    results = assert_like_the_server(job, flags, [*texts, vectors] * 4)
    assert [result["response"]["status_code"] for result in results] == [200, 200, 500, 404, 200] * 4
    job.run_anew(*flags, "-np", 1, status=FAILED_LINES)
    assert "unloading" in job.log and job.log.count("unloading") <= 4  # the lines of a model run together


def test_a_preset_sets_a_models_flags(job):
    preset = job.folder / "models.ini"
    preset.write_text(f"[short]\nmodel = {LLAMA}\nn-predict = 2\nignore-eos = true\n")
    [result] = job.write([{"model": "short", "prompt": "A"}]).run("--models-preset", preset)
    assert body_of(result)["usage"]["completion_tokens"] == 2


def test_a_bare_body_finds_its_route(job):
    chat, plain = asking("Hi", custom_id=7, stream=True), {"prompt": "Hi"}
    results = job.write([chat, plain]).run()
    assert [body_of(result)["object"] for result in results] == ["chat.completion", "text_completion"]
    assert [result["custom_id"] for result in results] == [7, None]
    [result] = job.write([{"input": "the tide"}]).run_anew("-m", BERT)
    assert body_of(result)["data"][0]["embedding"] == pytest.approx(encoders.embed(BERT, text="the tide")[0])
    assert sorted(os.listdir(job.folder)) == ["in.jsonl", "out.jsonl"]


def test_seeds(job):
    results = job.write([asking("Hi"), asking("Hi", seed=-1), asking("Hi", seed=None)] * 2).run()
    assert len({result["seed"] for result in results}) == 6
    assert len({result["id"] for result in results}) == 6
    assert [r["seed"] for r in job.run_anew(*FLAGS, "--seed", -1)] == [r["seed"] for r in results]
    given = job.run_anew(*FLAGS, "--seed", 1)
    assert ["seed" in result for result in given] == [False, True, False] * 2
    assert text_of(given[0]) == text_of(given[5])


@pytest.mark.threads
def test_more_lines_than_the_window_holds(job):
    lines = [{"custom_id": i, "prompt": [5], "max_tokens": 1} if i % 50 == 0 else "[]" for i in range(9000)]
    results = job.write(lines).run(status=FAILED_LINES)
    assert [result["line"] for result in results] == list(range(1, 9001))
    assert [result["custom_id"] for result in results if not result["error"]] == list(range(0, 9000, 50))
    assert len(job.log.splitlines()) < 20


def test_shards_make_up_the_whole(job):
    whole = job.write(sampled(7)).run()
    shards = [job.run_anew(*FLAGS, "--shard", f"{i}/3") for i in (1, 2, 3)]
    assert shards == [whole[0::3], whole[1::3], whole[2::3]]
    assert "--shard" in job.refusal(*FLAGS, "--shard", "1/3")
    assert job.run_anew(*FLAGS, "--shard", "9/9") == []
    for text in ("0/3", "4/3", "1", "1/", "/3", "1/3x", "1/0"):
        assert "from 1 to N" in job.refusal(*FLAGS, "--shard", text, status=2)


# The input

BAD_LINES = [
    ('{"prompt": "A"', "not JSON: column 15"),
    ('{"prompt": "caf\udce9"}', "UTF-8"),
    ("[1]", "must be a JSON object"),
    ({"body": "text"}, "'body' must be"),
    ({"url": "/v1/models", "body": {}}, "'url' must be"),
    ({"method": "GET", "body": {"prompt": "A"}}, "'method' must be"),
    ({"promt": "A"}, "none of 'messages'"),
    ({"prompt": "loom " * 600}, "context"),
    ({"prompt": "A", "top_p": 2}, "top_p"),
]


def test_a_bad_line_costs_nothing_else(job):
    good = {"prompt": "The loom", "seed": 1}
    [alone] = job.write([good]).run()
    job.write([each for line, _ in BAD_LINES for each in (line, "", good)])
    results = job.run_anew(status=FAILED_LINES)
    for i, (_, cause) in enumerate(BAD_LINES):
        assert re.match(f"line {3 * i + 1}: .*{cause}", results[2 * i]["error"]["message"])
        assert f"in.jsonl: line {3 * i + 1}: " in job.log
        assert body_of(results[2 * i + 1])["choices"] == body_of(alone)["choices"]
    assert job.run(status=FAILED_LINES) == results
    assert "9 of 18 lines failed" in job.log


def test_a_line_past_the_limit(job):
    results = job.write([{"prompt": "a" * (32 << 20)}, {"prompt": "A"}]).run(status=FAILED_LINES)
    assert "longer than 32 MiB" in results[0]["error"]["message"] and not results[1]["error"]


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "padded": lambda text: text.replace("\n", " \n\t").encode() + b"\n\n",
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_input_as_editors_save_it(job, form):
    expected = job.write([asking("café 🦉"), asking("\u0a0a\u010d\u2028"), asking("Hi")]).run()
    job.input.write_bytes(SAVED_AS[form](job.input.read_text("utf-8")))
    assert job.run_anew() == expected


def test_an_input_that_is_no_batch(job):
    job.input.write_text(json.dumps([asking("Hi")], indent=2))
    assert "not JSON Lines" in job.refusal()
    job.input.write_bytes(json.dumps(asking("Hi")).encode("utf-16-le"))
    assert "save it as UTF-8" in job.refusal()
    job.input.unlink()
    assert "cannot open" in job.refusal()
    os.mkfifo(job.input)
    assert "not a regular file" in job.refusal()


# Resuming


def n_answered_before(log):
    return int(found[1]) if (found := re.search(r"going on: (\d+) of", log)) else 0


def test_a_run_goes_on_from_any_byte(job):
    expected = job.write(sampled(4)).run()
    whole = job.output.read_bytes()
    first = whole.index(b"\n") + 1
    for start in (
        *(whole[:n] for n in (0, 1, 20, first - 1, first, first + 9, -1)),
        whole[:first] + bytes(99),
    ):
        job.output.write_bytes(start)
        assert job.run(*FLAGS, "-np", 2, "-b", 7) == expected
        assert n_answered_before(job.log) == start.count(b"\n")


def answered(job):
    """The numbers of the lines that have a whole result on disk, in the order of their writing."""
    paths = (job.output, job.folder / "out.jsonl.weft-pending")
    text = b""
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            text += path.read_bytes() + b"\n"
    return list(dict.fromkeys(int(number) for number in re.findall(rb'"line":(\d+),.*:null}\n', text)))


def test_a_killed_run_keeps_the_answers_that_came_before_their_turn(job):
    lines = sampled(60)
    expected = job.write(lines).run(*LONG)
    job.output.unlink()
    with job.write([lines[0], SLOW, *lines[2:]]).running(*LONG, "-np", 1):
        wait_until(lambda: len(answered(job)) >= 10)
    kept = answered(job)
    assert [number % 3 for number in kept[:10]] == [1] * 10  # those with one system message ran together
    assert len(job.results()) <= 1
    with (job.folder / "out.jsonl.weft-pending").open("ab") as torn:
        torn.write(b'{"id":"batch_req_')
    assert job.write(lines).run(*LONG) == expected
    assert n_answered_before(job.log) == len(kept)
    assert sorted(os.listdir(job.folder)) == ["in.jsonl", "out.jsonl"]


def test_a_run_that_is_killed_again_and_again(job):
    expected = job.write(sampled(200)).run()
    job.output.unlink()
    for n in range(0, 200, 25):
        with job.running() as process:
            while process.poll() is None and len(answered(job)) <= n:
                time.sleep(0.002)
    assert job.run() == expected


def test_a_templates_date_stays_that_of_the_first_run(job):
    template = (
        "{{ raise_exception(strftime_now('%Y')) if messages[0].content == 'year' }}{{ messages[0].content }}"
    )
    flags, undated = ("-m", LLAMA, "-n", 1, "--chat-template", template), {"SOURCE_DATE_EPOCH": ""}
    job.write([asking("Hi")]).run(*flags, env=undated)
    job.output.write_bytes(re.sub(rb'"created_at":\d+', b'"created_at":1000000000', job.output.read_bytes()))
    results = job.write([asking("Hi"), asking("year")]).run(*flags, status=FAILED_LINES, env=undated)
    assert "2001" in results[1]["error"]["message"]


def test_a_changed_input_is_noticed(job):
    lines = sampled(4)
    expected = job.write(lines).run()
    for changed in (lines[:3], lines[::-1], [*lines[:3], asking("Hi")], ["", *lines]):
        assert "another input" in job.write(changed).refusal()
    assert job.write([*lines, asking("Hi")]).run()[:4] == expected
    assert n_answered_before(job.log) == 4


def test_changed_settings_are_noticed(job, tiny_gguf):
    model, grammar = job.folder / "model.gguf", job.folder / "grammar"
    shutil.copy(tiny_gguf("tiny-llama"), model)
    grammar.write_text("root ::= [a-z]+")
    flags = ("-m", model, "--grammar-file", grammar, "-n", 2)
    job.write([{"prompt": "A"}]).run(*flags)
    for more in (("--temp", 0), ("-n", 3), ("-c", 64), ("-ctk", "q8_0"), ("--seed", 1), ("--rope-scale", 2)):
        assert "other settings" in job.refusal(*flags, *more)
    grammar.write_text("root ::= [0-9]+")
    assert "other settings" in job.refusal(*flags)
    grammar.write_text("root ::= [a-z]+")
    os.utime(model, (1, 1))
    job.run(*flags, "-t", 2)
    shutil.copy(tiny_gguf("tiny-llama", "F16"), model)
    assert "another model" in job.refusal(*flags)


def test_a_model_that_changes_meanwhile_stops_the_run(job, tiny_gguf):
    model = shutil.copy(tiny_gguf("tiny-llama"), job.folder / "model.gguf")
    with job.write([{"prompt": "A"}, SLOW]).running("-m", model, "--no-repack", *LONG[2:]) as process:
        wait_until(lambda: answered(job))
        with model.open("r+b") as stream:
            stream.seek(-64, os.SEEK_END)
            stream.write(bytes(64))
        assert b"the model of line 2 has changed" in process.communicate()[1]
    assert (process.returncode, len(job.results())) == (1, 1)


@pytest.mark.parametrize(
    "content", [b"notes", b"notes\n", b'{"id":"batch_req_abc"}\n', b"\0\0\0 ftyp", b"\n"]
)
def test_another_file_is_never_replaced(job, content):
    job.write(sampled(1)).output.write_bytes(content)
    assert "not this batch's output" in job.refusal()


def test_outputs_that_are_refused(job):
    job.write(sampled(2)).run()
    with job.output.open("ab") as stream:
        stream.write(b"my note")
    assert "line 3 of" in job.refusal()
    job.output.unlink()
    assert "absent.gguf" in job.refusal("-m", "absent.gguf")
    job.output.symlink_to(job.input)
    assert "replace the input" in job.refusal(status=2)
    assert "-o" in harness.run("batch", *FLAGS, job.input, status=2).stderr


def test_two_runs_on_one_output(job):
    with job.write([{"prompt": "A"}, SLOW]).running(*LONG):
        wait_until(lambda: answered(job))
        assert "another run is writing" in job.refusal(*LONG)
    assert len(job.write([{"prompt": "A"}] * 2).run(*LONG)) == 2
    assert n_answered_before(job.log) == 1


def test_a_full_disk(job):
    expected = job.write(sampled(12)).run()
    size = job.output.stat().st_size
    job.output.unlink()
    for limit in (0, size // 4, size - 1):
        with job.running(
            preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n))
        ) as process:
            assert b"File too large" in process.communicate()[1]
        assert process.returncode == 1
        assert job.results() == expected[: len(job.results())]
    assert len(job.results()) == 11
    assert job.run() == expected


def test_a_terminal_gets_a_bar_with_the_time_left(job):
    job.write([*sampled(3), SLOW])
    terminal = Terminal(*job.words(*LONG), cwd=job.folder)
    try:
        terminal.expect(r"\r3 of 4 lines, \d+:\d\d left \[#{15} {5}\]")
        terminal.type("\x03")
        assert terminal.wait() == -signal.SIGINT
    finally:
        terminal.close()
