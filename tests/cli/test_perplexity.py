"""weft perplexity. Expected figures are from transformers' logits in F32, summed in float64."""

import json
import shutil
import signal
import struct
import subprocess
import time

import pytest

import harness

LLAMA = harness.FIXTURES / "tiny-llama"
EXACT = ("-ctk", "f32", "-ctv", "f32")
CHUNKS = ("-f", harness.TEXT, "-c", 65, "--chunks", 3)
FIRST_ROW = 20 + 4 * 3 * 65  # of a base file, in bytes


def score(model, *flags):
    return json.loads(harness.run("perplexity", "-m", model, "-o", "json", *EXACT, *flags).stdout)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("kl") / "base.kld"
    score(LLAMA, *CHUNKS, "--kl-divergence-base", path)
    return path


@pytest.fixture(scope="module")
def altered(tmp_path_factory):
    folder = shutil.copytree(LLAMA, tmp_path_factory.mktemp("altered") / "model")
    config = json.loads((folder / "config.json").read_text()) | {"rms_norm_eps": 0.02}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("name", "perplexity", "error"),
    [("tiny-llama", 738.645, 79.852), ("tiny-llama-odd", 9727.43, 1952.73), ("tiny-gpt2", 3314.91, 612.757)],
)
def test_perplexity(name, perplexity, error):
    result = score(harness.FIXTURES / name, *CHUNKS)
    assert result["perplexity"] == pytest.approx(perplexity, rel=1e-4)
    assert result["perplexity_error"] == pytest.approx(error, rel=1e-4)
    assert (result["tokens"], result["context"], result["chunks"]) == (96, 65, 3)


def test_the_default_is_every_whole_chunk_of_512(weft):
    assert "510 tokens, in 2 chunks of 512" in weft("perplexity", "-m", LLAMA, "-f", harness.TEXT).stdout


def test_each_digest_follows_its_own_input(tiny_gguf, altered):
    usual = score(LLAMA, *CHUNKS)

    def changed(result):
        return {
            name
            for name in ("model", "text", "logits")
            if result[f"{name}_digest"] != usual[f"{name}_digest"]
        }

    assert changed(score(tiny_gguf("tiny-llama", "F32"), *CHUNKS)) == set()
    assert changed(score(tiny_gguf(), *CHUNKS)) == {"model", "logits"}
    assert changed(score(altered, *CHUNKS)) == {"model", "logits"}
    assert changed(score(LLAMA, *CHUNKS, "--chunks", 2)) == {"text", "logits"}
    assert changed(score(LLAMA, *CHUNKS, "-ctk", "f16")) == {"logits"}


def test_the_text_is_read_as_llama_perplexity_reads_it(weft):
    def n_tokens(text):
        message = harness.refusal("perplexity", "-m", LLAMA, "--stdin", stdin=text)
        assert "a context of 512 needs at least 1024" in message
        return int(message.split("the text has ")[1].split()[0])

    assert (n_tokens(""), n_tokens("a\n"), n_tokens("a\n\n")) == (1, 2, 3)
    assert n_tokens("<|end_of_text|>") > 2


def test_the_base_file_has_llama_perplexitys_layout(base):
    data = base.read_bytes()
    assert struct.unpack_from("<8s4i", data) == (b"_logits_", 65, 512, 3, 510)
    assert len(data) == FIRST_ROW + 96 * (8 + 2 * 512)
    step, floor, *levels = struct.unpack_from("<2f512H", data, FIRST_ROW)
    assert sum(2.718281828 ** (floor + step * level) for level in levels) == pytest.approx(1, abs=1e-3)


def test_divergence(base, altered):
    result = score(altered, "--kl-divergence-base", base, "--kl-divergence")
    assert result["kl_mean"] == pytest.approx(0.058475, rel=2e-3)
    assert result["kl_p99"] == pytest.approx(0.201079, rel=2e-3)
    assert result["top_token_agreement"] == 53 / 96
    assert result["base_perplexity"] == pytest.approx(738.645, rel=1e-3)


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-gpt2"])  # an even vocabulary and an odd one
def test_a_model_does_not_diverge_from_itself(name, tmp_path):
    flags = (harness.FIXTURES / name, *CHUNKS, "--kl-divergence-base", tmp_path / "base")
    written, compared = score(*flags), score(*flags, "--kl-divergence")
    assert written.items() < compared.items()
    assert abs(compared["kl_mean"]) < 1e-4
    assert compared["top_token_agreement"] == 1


def patched(offset, layout, *values):
    patch = struct.pack(layout, *values)
    return lambda data: data[:offset] + patch + data[offset + len(patch) :]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data[:12], "cut short"),
        (lambda data: b"", "not a file of base logits"),
        (lambda data: data + data, "damaged"),
        (patched(0, "4s", b"GGUF"), "not a file of base logits"),
        (patched(8, "<i", -1), "header is damaged"),
        (patched(8, "<3i", 2**31 - 1, 512, 2**31 - 1), "header is damaged"),
        (patched(12, "<i", 521), "vocabulary of 521 tokens, and this model has 512"),
        (patched(24, "<i", 512), "outside the vocabulary"),
        (patched(FIRST_ROW, "<f", float("nan")), "does not hold probabilities"),
    ],
)
def test_a_damaged_base_file_is_refused(base, tmp_path, damage, words):
    (tmp_path / "bad").write_bytes(damage(base.read_bytes()))
    message = harness.refusal(
        "perplexity", "-m", LLAMA, "--kl-divergence", "--save-all-logits", tmp_path / "bad"
    )
    assert words in message
    assert str(tmp_path / "bad") in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [(("-c", 64), "context of 65, not 64"), (("-p", "other words " * 200), "another text")],
)
def test_a_base_file_of_another_run_is_refused(base, flags, words):
    assert words in harness.refusal(
        "perplexity", "-m", LLAMA, "--kl-divergence", "--kl-divergence-base", base, *flags
    )


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_earlier_base_file(interrupt, tmp_path):
    text, out = tmp_path / "long.txt", tmp_path / "base"
    text.write_text(harness.TEXT.read_text() * 100)
    out.touch()
    args = ["perplexity", "-m", str(LLAMA), "-f", str(text), "-b", "1", "--kl-divergence-base", str(out)]
    with subprocess.Popen([*harness.COMMAND, *args], env=harness.environment()) as process:
        while len(list(tmp_path.iterdir())) == 2 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(interrupt)
    assert process.returncode == -interrupt
    assert sorted(tmp_path.iterdir()) == [out, text]
    assert out.read_text() == ""
