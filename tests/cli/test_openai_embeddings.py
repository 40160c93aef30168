"""/v1/embeddings and /v1/rerank, against the values of transformers."""

import base64
import math
import struct

import pytest

from encoders import FOLDERS, reference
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


def test_another_norm_and_tokens(embedder):
    want = reference("bert")
    assert rows(embedder, input=want["texts"][0], embd_normalize=-1) == [
        pytest.approx(want["mean"][0], abs=2e-4)
    ]
    assert rows(embedder, input=[[5, 6], [7]]) == rows(embedder, input=[5, 6]) + rows(embedder, input=[7])


def test_refusals(embedder):
    def refusal(path=EMBED, **body):
        return embedder.post(path, body, status=400)["error"]

    error = refusal(input=reference("bert")["texts"])
    assert (error["param"], error["code"]) == ("input[1]", "context_length_exceeded")
    assert error["n_prompt_tokens"] == reference("bert")["lengths"][1]
    assert refusal()["param"] == refusal(input=[])["param"] == refusal(input=["a"] * 2049)["param"] == "input"
    assert refusal(input="a", dimensions=10000)["param"] == "dimensions"
    assert refusal(input="a", encoding_format="hex")["param"] == "encoding_format"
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
    bare = reranker.post("/rerank", {"query": query, "texts": texts, "return_text": True})
    assert bare == [{"index": i, "score": scores[i], "text": texts[i]} for i in order]

    error = reranker.post("/v1/rerank", {"query": query, "documents": texts * 9 + want["texts"]}, 400)[
        "error"
    ]
    assert (error["param"], error["code"]) == ("documents[37]", "context_length_exceeded")
    assert reranker.post("/v1/rerank", {"documents": texts}, 400)["error"]["param"] == "query"
    assert reranker.post("/v1/rerank", {"query": query, "documents": []})["results"] == []
