"""llama-server's own routes. The names and shapes are those of its README."""

import math

import pytest

import agent_model
from agent_model import says
from encoders import FOLDERS, reference
from serving import Server, wait_until

INFILL = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
REPOSITORY = ("<|repo_name|>", "<|file_sep|>")
HELLO = "Hello there, friend."
TEMPLATE = "{{ bos_token }}" + agent_model.TEMPLATE


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    control = ("<|im_start|>", *INFILL, *REPOSITORY)
    model = agent_model.write(
        tmp_path_factory.mktemp("coder"), control=control, adds_bos=True, template=TEMPLATE
    )
    with Server("-m", model, "-c", 256, "-np", 2, "--top-k", 7, "-a", "coder") as running:
        yield running


def tokenize(server, content, **fields):
    return server.post("/tokenize", {"content": content, **fields})["tokens"]


def picked(reply, *names):
    return tuple(reply[name] for name in names)


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ({"prompt": "Hi"}, (HELLO, "eos", "", False)),
        ({"prompt": "Hi", "n_predict": 2}, ("Hello there,", "limit", "", False)),
        ({"prompt": "Hi", "n_predict": 0}, ("", "limit", "", False)),
        ({"prompt": "BEES", "stop": ["Bee:"]}, (" Beehive ", "word", "Bee:", False)),
        ({"prompt": "OWL"}, ("🦉", "eos", "", False)),
        ({"prompt": "CODE", "n_indent": 2}, ("a\n    b\n  c\n", "eos", "", False)),
        ({"prompt": "CODE", "n_indent": 4}, ("a\n    b\n  ", "limit", "", False)),
        ({"prompt": "x" * 255}, ("Hello", "limit", "", True)),
    ],
)
def test_completion(server, fields, want):
    names = ("content", "stop_type", "stopping_word", "truncated")
    whole = server.post("/completion", fields | {"return_tokens": True})
    assert picked(whole, *names) == want
    *pieces, last = (e for _, e in server.events("/completion", fields))
    assert picked(last | {"content": "".join(p["content"] for p in pieces)}, *names) == want
    assert [token for piece in pieces for token in piece["tokens"]] == whole["tokens"]
    assert [e["stop"] for e in (*pieces, last)] == [False] * len(pieces) + [True]


def test_what_a_completion_reports(server):
    body = {"prompt": "Hi!", "temperature": 0.5, "n_probs": 2}
    server.post("/completion", body)
    reply = server.post("/completions", body)
    assert picked(reply, "prompt", "model", "tokens", "has_new_line") == ("<s>Hi!", "coder", [], False)
    assert picked(reply, "tokens_evaluated", "tokens_cached", "tokens_predicted") == (4, 3, 4)
    assert picked(reply["generation_settings"], "temperature", "top_k", "n_predict") == (0.5, 7, -1)
    scores = reply["completion_probabilities"]
    assert [(s["token"], len(s["top_logprobs"])) for s in scores] == [
        ("Hello", 2),
        (" there,", 2),
        (" friend.", 2),
    ]
    wanted = {"response_fields": ["content", "timings/prompt_n", "none/such", ""]}
    assert server.post("/completion", body | wanted) == {"content": HELLO, "timings/prompt_n": 1}


def test_several_prompts(server):
    replies = server.post("/completion", {"prompt": ["Hi", tokenize(server, "OWL")], "n_cmpl": 2})
    assert [picked(r, "index", "content") for r in replies] == list(enumerate([HELLO, HELLO, "🦉", "🦉"]))


def test_progress(server):
    events = server.events(
        "/completion", {"prompt": "y" * 99, "return_progress": True, "cache_prompt": False}
    )
    progress = [e["prompt_progress"] for _, e in events if "prompt_progress" in e]
    assert picked(progress[-1], "total", "cache", "processed") == (100, 0, 100)


def test_infill(server):
    extra = [{"filename": "a.c", "text": "int a;"}, {"text": "<|fim_middle|>"}]
    body = {"input_prefix": "f(", "prompt": "x", "input_suffix": ");", "input_extra": extra}
    reply = server.post("/infill", body)
    head = "<s><|repo_name|>myproject\n<|file_sep|>a.c\nint a;<|file_sep|>tmp\n"
    tail = "<|file_sep|>filename\n<|fim_prefix|>f(x<|fim_suffix|>);<|fim_middle|>"
    assert picked(reply, "prompt", "content", "truncated") == (f"{head}<|fim_middle|>{tail}", HELLO, False)
    # Markup in a file stays text.
    assert reply["tokens_evaluated"] == len(tokenize(server, head + tail)) + len("<|fim_middle|>")

    reply = server.post("/infill", body | {"input_extra": [{"text": "o" * 500 + "new"}], "n_predict": 16})
    assert picked(reply, "tokens_evaluated", "truncated") == (256 - 16, True)
    assert reply["prompt"].endswith(f"oonew{tail}")
    error = server.post("/infill", body | {"input_prefix": "p" * 500}, status=400)["error"]
    assert "exceeds the available context size" in error["message"]


def test_infill_without_files(tmp_path):
    body = {"input_prefix": "a", "input_suffix": "b", "input_extra": [{"text": "c"}]}
    with Server("-m", agent_model.write(tmp_path, control=INFILL), "-c", 64) as server:
        prompt = server.post("/infill", body)["prompt"]
    assert prompt == "\n\n--- snippet ---\n\nc<|fim_prefix|>a<|fim_suffix|>b<|fim_middle|>"


def test_tokens(server):
    text = "Hello there,é\0<|im_end|>"
    pieces = tokenize(server, text, with_pieces=True, add_special=True)
    assert [p["piece"] for p in pieces] == ["<s>", "Hello", " there,", [0xC3], [0xA9], "\0", "<|im_end|>"]
    ids = tokenize(server, text)
    assert ids == [p["id"] for p in pieces[1:]]
    assert len(tokenize(server, "<|im_end|>", parse_special=False)) == len("<|im_end|>")
    for part, want in ((ids, text), (ids[1:3], " there,\ufffd"), ([], "")):
        assert server.post("/detokenize", {"tokens": part}) == {"content": want}


def test_an_applied_template_completes_as_the_chat_does(server):
    chat = {"messages": [says("user", "Hi")]}
    prompt = server.post("/apply-template", chat)["prompt"]
    assert prompt == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    n_prompt = server.post("/v1/chat/completions", chat)["usage"]["prompt_tokens"]
    reply = server.post("/completion", {"prompt": prompt})
    assert picked(reply, "tokens_evaluated", "tokens_cached") == (n_prompt, n_prompt - 1)


def test_props(server):
    props = server.get("/props")
    settings = props["default_generation_settings"]
    assert (settings["n_ctx"], settings["params"]["top_k"]) == (256, 7)
    assert picked(props, "total_slots", "model_alias", "chat_template") == (2, "coder", TEMPLATE)
    assert picked(props, "bos_token", "eos_token") == ("<s>", "<|im_end|>")
    assert props["model_path"].endswith("agent.gguf")
    assert props["modalities"]["vision"] is False


def test_slots_and_a_model_that_cannot_infill(tmp_path):
    with Server("-m", agent_model.write(tmp_path), "-c", 100000, "-np", 1) as server:
        assert server.get("/slots?fail_on_no_slot=1") == [{"id": 0, "n_ctx": 100000, "is_processing": False}]
        endless = server.send("POST", "/completion", {"prompt": "Hi", "ignore_eos": True})
        (slot,) = wait_until(lambda: [slot for slot in server.get("/slots") if slot["is_processing"]])
        assert (slot["n_prompt_tokens"], slot["next_token"][0]["n_remain"]) == (2, -1)
        server.get("/slots?fail_on_no_slot=1", status=503)
        endless.close()
        error = server.post("/infill", {"input_prefix": "", "input_suffix": ""}, status=400)["error"]
        assert "cannot infill" in error["message"]


def test_embedding():
    want = reference("bert")
    texts, means = want["texts"][2:4], want["mean"][2:4]
    flags = ("-m", FOLDERS / "bert", "-ctk", "f32", "-ctv", "f32")
    with Server(*flags) as server:
        replies = server.post("/embedding", {"content": texts})
        assert server.get("/props")["chat_template"] == ""
    units = [pytest.approx([x / math.hypot(*row) for x in row], abs=2e-4) for row in means]
    assert replies == [{"index": i, "embedding": [unit]} for i, unit in enumerate(units)]
    with Server(*flags, "--pooling", "none") as server:
        replies = server.post("/embeddings", {"input": texts})
    for reply, mean in zip(replies, means, strict=True):
        columns = zip(*reply["embedding"], strict=True)
        assert [sum(column) / len(column) for column in columns] == pytest.approx(mean, abs=1e-3)


@pytest.mark.parametrize(
    ("path", "body", "param"),
    [
        ("/completion", {}, "prompt"),
        ("/completion", {"prompt": "x" * 300}, "prompt"),
        ("/completion", {"prompt": "x", "response_fields": [1]}, "response_fields[0]"),
        ("/completion", {"prompt": "x", "n_probs": 1, "post_sampling_probs": True}, "post_sampling_probs"),
        ("/infill", {"input_prefix": ""}, "input_suffix"),
        ("/infill", {"input_prefix": "", "input_suffix": "", "input_extra": [{}]}, "input_extra[0].text"),
        ("/tokenize", {"content": 1}, "content"),
        ("/detokenize", {"tokens": [1, 10**6]}, "tokens[1]"),
        ("/apply-template", {}, "messages"),
    ],
)
def test_refusals(server, path, body, param):
    assert server.post(path, body, status=400)["error"]["param"] == param
