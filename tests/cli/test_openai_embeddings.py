"""/v1/embeddings and /v1/rerank, against the values of transformers."""

import base64
import itertools
import math
import struct

import pytest

import gguf_file
from encoders import FOLDERS, reference
from harness import run
from serving import Server

EMBED = "/v1/embeddings"
EXACT = ("-ctk", "f32", "-ctv", "f32")
FITTING = (0, 2, 3, 4)  # the reference's second text is longer than the context


@pytest.fixture(scope="module")
def embedder():
    with Server("-m", FOLDERS / "bert", *EXACT) as running:
        yield running


@pytest.fixture(scope="module")
def reranker():
    with Server("-m", FOLDERS / "bert-reranker", *EXACT) as running:
        yield running


def fitting(values):
    return [values[i] for i in FITTING]


def unit(row):
    return pytest.approx([x / math.hypot(*row) for x in row], abs=2e-4)


def rows(server, **body):
    return [item["embedding"] for item in server.post(EMBED, body)["data"]]


def test_many_texts_in_several_slices(embedder):
    want = reference("bert")
    reply = embedder.post(EMBED, {"input": fitting(want["texts"]) * 10})
    assert [item["index"] for item in reply["data"]] == list(range(40))
    got = [item["embedding"] for item in reply["data"]]
    assert got[:4] == [unit(row) for row in fitting(want["mean"])]
    assert got == got[:4] * 10
    assert reply["usage"]["prompt_tokens"] == 10 * sum(fitting(want["lengths"]))


@pytest.mark.parametrize("n", [3, 4, 5])
def test_dimensions_and_base64(embedder, n):
    want = reference("bert")
    (row,) = rows(embedder, input=want["texts"][0], dimensions=n)
    assert row == unit(want["mean"][0][:n])
    packed = base64.b64encode(struct.pack(f"<{n}f", *row)).decode()
    assert rows(embedder, input=want["texts"][0], dimensions=n, encoding_format="base64") == [packed]


def test_another_norm(embedder):
    want = reference("bert")
    assert rows(embedder, input=want["texts"][0], embd_normalize=-1) == [
        pytest.approx(want["mean"][0], abs=2e-4)
    ]
    assert rows(embedder, input="a", normalize=False) == rows(embedder, input="a", embd_normalize=-1)


def tokens(server, text, **fields):
    return server.post("/tokenize", {"content": text, **fields})["tokens"]


@pytest.mark.parametrize("name", ["bert", "qwen3"])
def test_ids_need_the_special_tokens(name):
    text = reference(name)["texts"][0]
    with Server("-m", FOLDERS / name) as server:
        whole, bare = tokens(server, text, add_special=True), tokens(server, text)
        assert rows(server, input=[whole, text]) == rows(server, input=whole) * 2
        for path, ids in itertools.product((EMBED, "/embedding"), (bare, whole[:-1], [100000])):
            message = server.post(path, {"input": [whole, ids]}, status=400)["error"]["message"]
            assert message.startswith("input[1]")
            assert "check_embedding_ctx_length=False" in message
        meant = rows(server, input=[bare, text], add_special_tokens=False)
        assert meant[0] == meant[1] != rows(server, input=text)[0]


def test_ids_for_a_model_without_special_tokens_must_be_vouched_for(tiny_folder):
    with Server("-m", tiny_folder("tiny-gpt2"), "--pooling", "mean") as server:
        own, want = tokens(server, " the light", add_special=True), rows(server, input=" the light")
        assert (
            rows(server, input=own) == rows(server, input=own, model="any", add_special_tokens=False) == want
        )
        message = server.post(EMBED, {"input": own, "model": "any"}, status=400)["error"]["message"]
        assert '"add_special_tokens": false' in message


@pytest.mark.parametrize(
    "fields",
    [
        {"truncate": True},
        {"truncate": "END"},
        {"truncation": True},
        {"truncate_prompt_tokens": -1},
        {"truncate_prompt_tokens": 9999},
    ],
)
def test_a_request_may_ask_for_a_cut(embedder, reranker, fields):
    want = reference("bert")
    reply = embedder.post(EMBED, {"input": want["texts"], **fields})
    assert [item["embedding"] for item in reply["data"]] == [unit(row) for row in want["mean"]]
    assert reply["usage"]["prompt_tokens"] == sum(min(n, want["limit"]) for n in want["lengths"])
    want = reference("bert-reranker")
    for query, scores in zip(want["queries"], want["scores"], strict=True):
        got = scores_of(reranker, query, want["texts"], **fields)
        assert got == pytest.approx([score for (score,) in scores], abs=2e-4)


def scores_of(server, query, documents, **fields):
    results = server.post("/v2/rerank", {"query": query, "documents": documents, **fields})["results"]
    return [result["relevance_score"] for result in sorted(results, key=lambda result: result["index"])]


def test_where_a_text_is_cut(embedder):
    for text in ("a b c d e", "a b " + "c " * 400_000 + "d e"):
        assert rows(embedder, input=text, truncate_prompt_tokens=4) == rows(embedder, input="a b")
        for side in ({"truncation_side": "left"}, {"truncation_direction": "Left"}, {"truncate": "START"}):
            assert rows(embedder, input=text, truncate_prompt_tokens=4, **side) == rows(embedder, input="d e")
    error = embedder.post(EMBED, {"input": text}, status=400)["error"]
    assert (error["code"], "(at least " in error["message"]) == ("context_length_exceeded", True)


def test_where_a_pair_is_cut(reranker):
    def score(query, document, **fields):
        return scores_of(reranker, query, [document], **fields)

    long = "a b " + "c " * 400_000 + "d e"
    assert (
        score("a", long, max_tokens_per_doc=2)
        == score("a", long, truncate_prompt_tokens=6)
        == score("a", "a b")
    )
    assert score("a", long, truncate_prompt_tokens=6, truncation_side="left") == score("a", "d e")
    assert score("a b c", "d", max_tokens_per_query=1) == score("a", "d")
    assert score("a", long, max_tokens_per_doc=4096) == score("a", long, truncate=True)
    assert score("a", "b", raw_scores=False) == [pytest.approx(1 / (1 + math.exp(-score("a", "b")[0])))]
    body = {"query": "a", "documents": ["b"], "truncate_prompt_tokens": 3}
    assert "cannot be cut to 3" in reranker.post("/rerank", body, status=400)["error"]["message"]


def test_where_a_decoders_question_is_cut(tmp_path):
    want = reference("qwen3")
    run("quantize", FOLDERS / "qwen3", tmp_path / "q.gguf", "F32")
    model = gguf_file.read(tmp_path / "q.gguf")
    model.tensors["cls.output.weight"] = gguf_file.Tensor.of((32, 2), (math.sin(i) / 9 for i in range(64)))
    model.metadata["qwen3.pooling_type"] = gguf_file.Value(gguf_file.U32, 4)
    model.metadata["tokenizer.chat_template.rerank"] = gguf_file.Value(gguf_file.STRING, want["question"])
    with Server("-m", model.write(tmp_path / "q.gguf")) as server:
        limit = server.post("/rerank", {"query": "a", "documents": ["12"]})["usage"]["prompt_tokens"]
        start, end = scores_of(server, "a", ["12", "45"])
        assert start != end
        assert scores_of(server, "a", ["12345"], max_tokens_per_doc=2) == [start]
        assert scores_of(server, "a", ["12345"], truncate_prompt_tokens=limit) == [start]
        assert scores_of(server, "a", ["12345"], truncate_prompt_tokens=limit, truncate="START") == [end]


def test_the_flag_cuts_by_default():
    want = reference("bert")
    with Server("-m", FOLDERS / "bert", "--truncate", *EXACT) as server:
        assert rows(server, input=want["texts"][1]) == [unit(want["mean"][1])]
        server.post(EMBED, {"input": want["texts"][1], "truncate": False}, status=400)


def test_a_larger_context_is_advised_only_if_the_model_has_one(embedder):
    body = {"input": reference("bert")["texts"][1]}
    assert embedder.post(EMBED, body, status=400)["error"]["message"].endswith("the server's --truncate")
    with Server("-m", FOLDERS / "bert", "-c", 64) as server:
        assert server.post(EMBED, body, status=400)["error"]["message"].endswith("a larger -c")


def test_refusals(embedder):
    def refusal(path=EMBED, **body):
        return embedder.post(path, body, status=400)["error"]

    error = refusal(input=reference("bert")["texts"])
    assert (error["param"], error["code"]) == ("input[1]", "context_length_exceeded")
    assert error["n_prompt_tokens"] == reference("bert")["lengths"][1]
    assert refusal()["param"] == refusal(input=[])["param"] == refusal(input=["a"] * 2049)["param"] == "input"
    assert refusal(input="a", dimensions=10000)["param"] == "dimensions"
    assert refusal(input="a", encoding_format="hex")["param"] == "encoding_format"
    assert "put the model's own before each text" in refusal(input="a", input_type="query")["message"]
    assert refusal(input="a", output_dtype="int8")["param"] == "output_dtype"
    assert "cannot generate" in refusal("/v1/completions", prompt="a")["message"]


def test_reranking(reranker):
    want = reference("bert-reranker")
    query, texts = want["queries"][0], fitting(want["texts"])
    scores = [pytest.approx(score, abs=2e-4) for (score,) in fitting(want["scores"][0])]
    order = sorted(range(4), key=lambda i: -scores[i].expected)
    results = reranker.post("/v1/rerank", {"query": query, "documents": texts * 10})["results"]
    assert results == [{"index": i + 4 * j, "relevance_score": scores[i]} for i in order for j in range(10)]

    body = {"query": query, "documents": [{"text": t} for t in texts], "top_n": 1, "return_documents": True}
    (best,) = reranker.post("/v1/reranking", body)["results"]
    assert (best["index"], best["document"]) == (order[0], {"text": texts[order[0]]})
    bare = reranker.post("/rerank", {"query": query, "texts": texts, "return_text": True, "top_n": 0})
    assert bare == [{"index": i, "score": scores[i], "text": texts[i]} for i in order]

    error = reranker.post("/v1/rerank", {"query": query, "documents": texts * 9 + want["texts"]}, 400)[
        "error"
    ]
    assert (error["param"], error["code"]) == ("documents[37]", "context_length_exceeded")
    assert reranker.post("/v1/rerank", {"documents": texts}, 400)["error"]["param"] == "query"
    assert reranker.post("/v1/rerank", {"query": query, "documents": []})["results"] == []
