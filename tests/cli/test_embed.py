"""weft embed: its input, its formats, and the same bits everywhere. test_embedding.c checks the values."""

import ast
import json
import math
import resource
import signal
import struct
import subprocess

import pytest

import encoders
import gguf_file
import harness
from encoders import FOLDERS, NAMES, embed, lines, reference
from gguf_file import STRING, U32, Tensor, Value
from harness import refusal, run
from mock_hub import REPO

BERT, RERANKER, CLASSIFIER = (FOLDERS / name for name in ("bert", "bert-reranker", "xlm-roberta-classifier"))
EXACT = ("-ctk", "f32", "-ctv", "f32")
RAW = ("--embd-normalize", -1)


def close_to(rows, tolerance=2e-4):
    return [pytest.approx(row, abs=tolerance) for row in rows]


@pytest.mark.parametrize(
    ("name", "pooling"), [("bert", "mean"), ("nomic-bert", "cls"), ("jina-bert", "mean"), ("qwen3", "last")]
)
def test_the_default_is_the_models_own_pooling_at_length_one(name, pooling):
    want = [[x / math.hypot(*row) for x in row] for row in reference(name)[pooling]]
    assert embed(FOLDERS / name, *EXACT) == close_to(want)


@pytest.mark.emulated
@pytest.mark.parametrize("name", NAMES)
def test_a_quantised_model_gives_the_recorded_digest(tmp_path, name):
    run("quantize", FOLDERS / name, tmp_path / name, "Q8_0")
    assert encoders.digest(tmp_path / name) == json.loads(encoders.DIGESTS.read_text())[name]["Q8_0"]


@pytest.mark.parametrize("name", NAMES)
def test_so_does_every_level_thread_count_and_batch(tmp_path, name):
    settings = ["-t 1 -b 1", "-t 3 -b 40 --no-repack", "-t 2"]
    levels = harness.levels()[1:] or harness.levels()  # the digests are generic C's, which is slow
    flags = [f"--isa {levels[i % len(levels)]} {settings[i % 3]}" for i in range(max(len(levels), 3))]
    for kind, want in json.loads(encoders.DIGESTS.read_text())[name].items():
        run("quantize", FOLDERS / name, tmp_path / name, kind)
        got = {line: encoders.digest(tmp_path / name, *line.split()) for line in flags}
        assert got == dict.fromkeys(flags, want)


@pytest.mark.parametrize("name", ["tiny-gemma4", "tiny-lfm2", "tiny-qwen35"])
def test_windows_and_recurrent_layers_start_afresh_for_each_text(tiny_folder, name):
    flags, texts = ("--pooling", "mean", "-c", 140), reference("bert")["texts"]
    together = embed(tiny_folder(name), *flags)
    assert embed(tiny_folder(name), *flags, "-b", 9, text="\n".join(reversed(texts)))[::-1] == together


def read_npy(data):
    (n_header,) = struct.unpack("<H", data[8:10])
    header = ast.literal_eval(data[10 : 10 + n_header].decode())
    assert data[:8] == b"\x93NUMPY\x01\x00" and (10 + n_header) % 64 == 0
    assert (header["descr"], header["fortran_order"]) == ("<f4", False)
    rows = list(struct.iter_unpack(f"<{header['shape'][1]}f", data[10 + n_header :]))
    assert len(rows) == header["shape"][0]
    return rows


def test_all_formats_hold_the_same_floats(tmp_path):
    def output(*flags):
        return run("embed", "-m", BERT, "-p", "one\\ntwo\\nthree", *flags).stdout

    assert output("-o", tmp_path / "v.npy") == output("-o", tmp_path / "v.json") == ""
    assert (tmp_path / "v.json").read_text() == output()
    listed, plus = json.loads(output()), json.loads(output("--embd-output-format", "json+"))
    assert [(row["object"], row["index"]) for row in listed["data"]] == [("embedding", i) for i in range(3)]
    rows = [row["embedding"] for row in listed["data"]]
    assert read_npy((tmp_path / "v.npy").read_bytes()) == [
        struct.unpack("32f", struct.pack("32f", *r)) for r in rows
    ]
    assert json.loads(output("--embd-output-format", "array")) == rows
    assert [
        list(map(float, line.split())) for line in output("--embd-output-format", "raw").splitlines()
    ] == rows
    cosines = [[sum(x * y for x, y in zip(a, b, strict=True)) for b in rows] for a in rows]
    assert plus.pop("cosineSimilarity") == close_to(cosines, 1e-5)
    assert plus == listed


@pytest.mark.parametrize("p", [0, 1, 2, 3])
def test_llama_embeddings_norms(p):
    (raw,) = embed(BERT, *RAW, text="tide")
    size = sum(abs(x) ** p for x in raw) ** (1 / p) if p else max(map(abs, raw)) / 32760
    assert embed(BERT, "--embd-normalize", p, text="tide") == close_to(
        [[x / size for x in raw]], 1e-6 if p else 0.51
    )


def test_without_pooling_each_token_has_a_row():
    want = reference("bert")
    rows = embed(BERT, "--pooling", "none", *RAW, *EXACT)
    n_first, n_second = want["lengths"][0], want["limit"]
    assert len(rows) == sum(min(n, want["limit"]) for n in want["lengths"])
    assert [rows[0], rows[n_first + n_second - 1]] == close_to([want["cls"][0], want["last"][1]])


def test_each_line_has_its_row_whatever_the_editor(tmp_path):
    rows = embed(BERT, text="one\n\ntwo\n")
    assert len(rows) == 3 and rows[0] != rows[1] != rows[2]
    assert "rows too: 2, the first on line 2" in run("embed", "-m", BERT, "-p", "a\\n \\nb\\n").stderr
    assert embed(BERT, text="\ufeffone\r\n\r\ntwo") == rows
    assert embed(BERT, "--embd-separator", "<#>", text="one<#><#>two") == rows


def test_a_long_text_names_its_line_and_keeps_the_old_file(tmp_path):
    out = tmp_path / "v.npy"
    out.touch()
    want = reference("bert")
    message = refusal("embed", "-m", BERT, "--stdin", "-o", out, stdin="\n" + lines())
    assert f"line 3 has {want['lengths'][1]} tokens, but the context holds 150" in message
    assert "--truncate" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == [""]
    assert (
        "to 150 tokens, the first on line 2"
        in run("embed", "-m", BERT, "--stdin", "--truncate", stdin=lines()).stderr
    )
    assert "holds 160" in refusal("embed", "-m", BERT, "--stdin", "-c", 9999, stdin=lines())
    assert "line 2 has" in refusal("embed", "-m", RERANKER, "--query", "tide", "--stdin", stdin=lines())
    assert "raise -c" in refusal("embed", "-m", RERANKER, "--query", "a", "-p", "b", "-c", 3, "--truncate")


def test_a_failed_write_leaves_no_file(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    command = [*harness.COMMAND, "embed", "-m", str(BERT), "-p", "tide", "-o", str(tmp_path / "v.json")]
    result = subprocess.run(command, env=harness.environment(), capture_output=True, preexec_fn=limit_files)
    assert result.returncode == 1 and b"cannot write" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_output_never_replaces_an_input(tmp_path):
    text, model = tmp_path / "texts.txt", tmp_path / "bert.gguf"
    text.write_text("tide\n")
    run("quantize", BERT, model, "F32")
    for path in (text, model):
        assert "would replace" in run("embed", "-m", model, "-f", text, "-o", path, status=2).stderr


def test_reranking_by_query_and_by_pairs():
    want = reference("bert-reranker")
    pairs = "".join(f"{query}\t{text}\n" for query in want["queries"] for text in want["texts"])
    assert embed(RERANKER, *EXACT, text=pairs) == close_to(want["scores"][0] + want["scores"][1])
    flags = ("--stdin", "--truncate", "--query", want["queries"][0], *EXACT)
    results = json.loads(run("embed", "-m", RERANKER, *flags, stdin=lines()).stdout)["results"]
    best_first = sorted(enumerate(want["scores"][0]), key=lambda item: item[1], reverse=True)
    assert results == [{"index": i, "relevance_score": pytest.approx(s, abs=2e-4)} for i, (s,) in best_first]
    assert "line 2 has none" in run("embed", "-m", RERANKER, "-p", "a\\tb\\nc", status=2).stderr


def test_a_classifier_scores_each_label():
    data = json.loads(run("embed", "-m", CLASSIFIER, "--stdin", "--truncate", *EXACT, stdin=lines()).stdout)[
        "data"
    ]
    assert [row["scores"] for row in data] == close_to(reference(CLASSIFIER.name)["scores"][2])


def test_qwen3_reranks_as_llama_cpps_converter_writes_it(tmp_path):
    want = reference("qwen3")
    run("quantize", FOLDERS / "qwen3", tmp_path / "q.gguf", "F32")
    model = gguf_file.read(tmp_path / "q.gguf")
    table = model.tensors["token_embd.weight"].values()
    model.tensors["cls.output.weight"] = Tensor.of(
        (32, 2), (table[32 * t + i] for t in want["answers"] for i in range(32))
    )
    model.metadata["qwen3.pooling_type"] = Value(U32, 4)
    assert "chat_template.rerank" in refusal("embed", "-m", model.write(tmp_path / "q.gguf"), "-p", "a\\tb")
    model.metadata["tokenizer.chat_template.rerank"] = Value(STRING, want["question"])
    path = model.write(tmp_path / "q.gguf")
    assert embed(path, "--query", want["query"], *EXACT) == close_to(want["chances"], 1e-4)
    counts = [
        run("embed", "-m", path, "-p", f"a\\t<|im_{word}|>").stderr.split(", ")[1] for word in ("end", "dne")
    ]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    "line",
    ["complete -p tide", "perplexity -c 8 -f TEXT", "imatrix -c 8 -f TEXT", "bench -p 4 -n 0 -r 1 -o jsonl"],
)
def test_commands_that_predict_text_refuse_an_encoder(tmp_path, line):
    words = [harness.TEXT if word == "TEXT" else word for word in line.split()]
    for model in (BERT, FOLDERS / "qwen3"):
        assert "gives embeddings, and cannot predict text" in refusal(*words, "-m", model, cwd=tmp_path)


def test_embed_refuses_what_a_model_was_not_made_for(tiny_folder):
    assert "generates text" in refusal("embed", "-m", tiny_folder(), "-p", "tide")
    assert len(embed(tiny_folder(), "--pooling", "last")) == 5
    assert "no classifier" in refusal("embed", "-m", BERT, "-p", "tide", "--query", "when")
    assert "no classifier" in refusal("embed", "-m", BERT, "-p", "tide", "--pooling", "rank")
    assert "line 2 has no tokens" in refusal(
        "embed", "-m", tiny_folder("tiny-gpt2"), "--pooling", "mean", "-p", "a\\n\\nb"
    )
    assert "empty" in refusal("embed", "-m", BERT, "--stdin")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "no text"),
        (["-p", "a", "--embd-separator", ""], "separator"),
        (["-p", "a", "--query", "b", "--pooling", "mean"], "give one"),
        (["-p", "a", "-o", "json"], "--embd-output-format"),
    ],
)
def test_usage_errors(tmp_path, flags, words):
    assert words in run("embed", "-m", BERT, *flags, status=2, cwd=tmp_path).stderr


def test_a_download_brings_the_pooling(hub):
    folder = FOLDERS / "nomic-bert"
    hub.files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
    flags = ("--stdin", "--truncate")
    got = run("embed", "-hf", REPO, *flags, stdin=lines(), env=hub.env)
    assert got.stdout == run("embed", "-m", folder, *flags, stdin=lines()).stdout
