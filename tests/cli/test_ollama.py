"""Ollama's API. The shapes of the replies are those of Ollama 0.24.0."""

import json
import math
import re
import shutil
import time
from datetime import datetime

import pytest

import agent_model
import scripted_model
from agent_model import ANSWER, QUESTION, RESULT, THOUGHT, TIDE, chat_call, chat_tool, says
from encoders import FOLDERS
from serving import Server, wait_until
from talker import asking

HELLO = "Hello there, friend."
TOOLS = [chat_tool(TIDE)]
COUNTS = {"prompt_eval_count", "eval_count"}
DURATIONS = {"total_duration", "load_duration", "prompt_eval_duration", "eval_duration"}
INFILL = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    agent_model.write(folder)
    scripted_model.write(folder / "coder.gguf", ["a", " + b"], template=None, control=INFILL)
    shutil.copytree(FOLDERS / "bert", folder / "bert")
    with Server("--models-dir", folder, "-c", 512, "--seed", 1) as running:
        yield running


def lines(server, path, body):
    response = server.request("POST", path, {"model": "agent"} | body)
    assert (response.status, response.headers["Content-Type"]) == (200, "application/x-ndjson"), response.text
    assert response.text.endswith("\n")
    return [json.loads(line) for line in response.text[:-1].split("\n")]


def post(server, path, body, status=200):
    return server.post(f"/api/{path}", {"model": "agent", "stream": False} | body, status)


def assert_same_prompt(server, path, body, chat):
    """The cache is the witness: it has all of the second prompt, whose last token is always evaluated."""
    salt = {"cache_salt": json.dumps(body)}
    n_prompt = post(server, path, body | salt)["prompt_eval_count"]
    usage = server.post("/v1/chat/completions", chat | salt | {"model": "agent", "max_tokens": 1})["usage"]
    assert (usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]) == (
        n_prompt,
        n_prompt - 1,
    )


# Chats


def test_a_whole_reply(server):
    reply = post(server, "chat", asking("Hi", model="agent:latest"))
    assert set(reply) == {"model", "created_at", "message", "done", "done_reason"} | COUNTS | DURATIONS
    assert (reply["model"], reply["done"], reply["done_reason"]) == ("agent:latest", True, "stop")
    assert reply["message"] == says("assistant", HELLO)
    assert abs(datetime.fromisoformat(reply["created_at"]).timestamp() - time.time()) < 600
    assert all(type(reply[name]) is int for name in COUNTS | DURATIONS)
    parts = reply["load_duration"] + reply["prompt_eval_duration"] + reply["eval_duration"]
    assert 0 < reply["eval_duration"] < parts <= reply["total_duration"] < 600e9


def test_a_reply_streams_by_default(server):
    *parts, last = lines(server, "/api/chat", asking("THINK"))
    assert all(set(part) == {"model", "created_at", "message", "done"} and not part["done"] for part in parts)
    assert "".join(part["message"].get("thinking", "") for part in parts).strip() == "Let me see"
    assert [part["message"]["content"] for part in parts][-2:] == ["Forty", "-two"]
    assert last["message"] == says("assistant", "") and last["done"] and set(last) > COUNTS | DURATIONS


@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        ({"num_predict": 1}, "Hello", "length"),
        ({"num_predict": -2, "stop": [" friend"]}, "Hello there,", "stop"),
        (
            {"num_ctx": 2, "num_gpu": 9, "num_thread": 2, "mirostat": 0, "mirostat_tau": 5, "seed": -1},
            HELLO,
            "stop",
        ),
        ({"top_k": 40.0, "temperature": None, "repeat_last_n": -1, "n": 3, "prompt": "OWL"}, HELLO, "stop"),
    ],
)
def test_options(server, options, text, reason):
    reply = post(server, "chat", asking("Hi", options=options, format="", tools=[], think=None))
    assert (reply["message"]["content"], reply["done_reason"]) == (text, reason)
    assert "num_" not in server.log and "mirostat_tau" not in server.log


def test_sampling_options_give_the_replies_of_the_other_apis(server):
    options = {"temperature": 50, "top_k": 30, "top_p": 1, "min_p": 0, "repeat_penalty": 1.2}
    texts = set()
    for seed in (3, 4):
        text = post(server, "chat", asking("Hi", options=options | {"seed": seed, "num_predict": 8}))
        other = server.post(
            "/v1/chat/completions", asking("Hi", model="agent", seed=seed, max_tokens=8, **options)
        )
        assert text["message"]["content"] == other["choices"][0]["message"]["content"]
        texts.add(text["message"]["content"])
    assert len(texts) == 2


@pytest.mark.parametrize(
    ("think", "same"),
    [
        (True, {"chat_template_kwargs": {"enable_thinking": True}}),
        (False, {"reasoning_effort": "none"}),
        ("low", {"reasoning_effort": "low"}),
        ("max", {"reasoning_effort": "high"}),
    ],
)
def test_think(server, think, same):
    assert_same_prompt(server, "chat", asking("Hi", think=think), asking("Hi", **same))


@pytest.mark.parametrize("form", ["json", {"type": "object", "required": ["name"]}])
def test_format(server, form):
    body = {"format": form, "options": {"num_predict": 12}}
    assert json.loads(post(server, "chat", asking("CITY", **body))["message"]["content"])["name"] == "Brest"
    assert post(server, "generate", body | {"prompt": "Hi"})["response"].lstrip().startswith("{")


def test_logprobs(server):
    body = asking("Hi", logprobs=True, top_logprobs=2)
    whole = post(server, "chat", body)["logprobs"]
    assert "".join(token["token"] for token in whole) == HELLO
    assert [len(token["top_logprobs"]) for token in whole] == [2] * len(whole)
    assert [token for line in lines(server, "/api/chat", body) for token in line.get("logprobs", [])] == whole


# Tools


def called(port, **more):
    return {"function": {"name": "tide", "arguments": {"port": port}}, **more}


def test_calls_come_whole(server):
    streamed = [line["message"] for line in lines(server, "/api/chat", asking("BOTH", tools=TOOLS))]
    whole = post(server, "chat", asking("BOTH", tools=TOOLS))
    assert whole["done_reason"] == "stop"
    for calls in (
        whole["message"]["tool_calls"],
        [call for m in streamed for call in m.get("tool_calls", [])],
    ):
        assert len({call["id"] for call in calls}) == 2
        assert [call["function"] for call in calls] == [
            {"index": index, "name": "tide", "arguments": {"port": port}}
            for index, port in enumerate(("Brest", "Cork"))
        ]


def test_tools_as_go_writes_them(server):
    parameters = {"type": "", "properties": None}
    tools = [{"type": "", "function": {"name": "tide", "parameters": parameters}}]
    assert post(server, "chat", asking("Hi", tools=tools))["message"]["content"] == HELLO


def test_a_call_that_is_cut_is_left_out(server):
    reply = post(server, "chat", asking("BOTH", tools=TOOLS, options={"num_predict": 18}))
    assert (len(reply["message"]["tool_calls"]), reply["done_reason"]) == (1, "length")


def test_a_round_trip(server):
    messages = [says("user", QUESTION)]
    messages.append(post(server, "chat", {"messages": messages, "tools": TOOLS})["message"])
    assert messages[1]["thinking"] == THOUGHT
    messages.append(says("tool", RESULT, tool_name="tide"))
    body, call_id = {"messages": messages, "tools": TOOLS}, messages[1]["tool_calls"][0]["id"]
    assert post(server, "chat", body)["message"]["content"] == ANSWER
    call = chat_call(call_id, "tide", '{"port":"Brest"}')
    same = [
        says("assistant", None, reasoning_content=THOUGHT, tool_calls=[call]),
        says("tool", RESULT, tool_call_id=call_id),
    ]
    assert_same_prompt(server, "chat", body, body | {"messages": [messages[0], *same]})


def test_results_find_their_calls_by_name_and_then_in_order(server):
    names = ("tide", "wind", "tide")
    own = [{"function": {"name": name, "arguments": {}}} for name in names]
    results = [says("tool", "b", tool_name="wind"), says("TOOL", "a"), says("tool", "c", tool_name="tide")]
    same = [says("tool", text, tool_call_id=f"call_1_{i}") for i, text in ((1, "b"), (0, "a"), (2, "c"))]
    calls = [chat_call(f"call_1_{i}", name, "{}") for i, name in enumerate(names)]
    body = {"messages": [says("user", "Hi"), {"role": "assistant", "tool_calls": own}, *results]}
    chat = {"messages": [says("user", "Hi"), says("assistant", None, tool_calls=calls), *same]}
    assert_same_prompt(server, "chat", body, chat)


# Generating


def test_generate(server):
    *parts, last = lines(server, "/api/generate", {"prompt": "THINK"})
    whole = post(server, "generate", {"prompt": "THINK"})
    assert (
        set(whole)
        == {"model", "created_at", "response", "thinking", "done", "done_reason", "context"}
        | COUNTS
        | DURATIONS
    )
    for name in ("response", "thinking"):
        assert "".join(part.get(name, "") for part in parts) == whole[name] != ""
    assert (last["response"], last["context"]) == ("", whole["context"])


def test_a_context_continues_the_conversation(server):
    first = post(server, "generate", {"prompt": "Hi 🦉", "system": "Be brief.", "context": []})
    messages = [
        says("system", "Be brief."),
        says("user", "Hi 🦉"),
        says("assistant", HELLO),
        says("user", "So?"),
    ]
    for system in ("Be brief.", ""):
        body = {"prompt": "So?", "system": system, "context": first["context"]}
        assert_same_prompt(server, "generate", body, {"messages": messages})


@pytest.mark.parametrize("fields", [{"raw": True}, {"template": "{{ .Prompt }}"}, {"model": "coder"}])
def test_a_prompt_without_a_template(server, fields):
    reply = post(server, "generate", {"prompt": "BEES", "options": {"num_predict": 2}} | fields)
    body = {"model": fields.get("model", "agent"), "prompt": "BEES", "max_tokens": 2}
    same = server.post("/v1/completions", body)
    assert (reply["response"], reply["prompt_eval_count"]) == (
        same["choices"][0]["text"],
        same["usage"]["prompt_tokens"],
    )
    assert ("context" in reply) != ("raw" in fields)


def test_a_suffix(server):
    reply = post(server, "generate", {"model": "coder", "prompt": "return ", "suffix": "\n"})
    same = server.post("/infill", {"model": "coder", "input_prefix": "return ", "input_suffix": "\n"})
    assert (reply["response"], reply["prompt_eval_count"]) == ("a + b", same["tokens_evaluated"])


def test_old_turns_go_only_if_the_request_says_so(server):
    turns = [says(role, f"{number} " * 40) for number in range(9) for role in ("user", "assistant")]
    messages = [says("system", "Be brief."), *turns, says("user", "Hi")]
    assert '"truncate": true' in post(server, "chat", {"messages": messages}, 400)["error"]
    body = {"messages": messages, "truncate": True, "options": {"num_predict": 8}}
    assert_same_prompt(server, "chat", body, {"messages": [messages[0], *messages[-5:]]})
    assert "512" in post(server, "chat", asking("1 " * 600, truncate=True), 400)["error"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("chat", asking("Hi", options={"mirostat": 2}), "options.mirostat: is not supported"),
        ("chat", asking("Hi", options={"tfs_z": 0.5}), "options.tfs_z: is not supported"),
        ("chat", asking("Hi", options={"temperature": "hot"}), "options.temperature: must be"),
        ("chat", asking("Hi", options=[]), "options: must be an object"),
        ("chat", asking("Hi", think="very"), "think: must be"),
        ("chat", asking("Hi", format="yaml"), "format: must be"),
        ("chat", asking("Hi", model="bert"), "cannot generate text"),
        ("chat", {"messages": [says("user", "Hi", images=["AAAA"])]}, "messages[0].images: "),
        ("chat", {"messages": [says("user", 5)]}, "messages[0].content: must be"),
        (
            "chat",
            {"messages": [says("assistant", "", tool_calls=[{}])]},
            "messages[0].tool_calls[0].function",
        ),
        ("chat", {"messages": "Hi"}, "messages: must be an array"),
        ("generate", {"prompt": "Hi", "images": ["AAAA"]}, "images: "),
        ("generate", {"prompt": "Hi", "raw": True, "system": "x"}, "system: "),
        ("generate", {"prompt": "Hi", "template": "[{{ .Prompt }}]"}, "template: "),
        ("generate", {"prompt": "Hi", "context": [1, 4093, 198]}, "context: "),
        ("generate", {"prompt": "Hi", "suffix": "x"}, "cannot infill"),
        ("generate", {"prompt": "Hi", "system": "x", "model": "coder"}, "no chat template"),
        ("generate", {"prompt": "1 " * 600}, "prompt: "),
        ("embed", {"model": "bert", "input": [[1, 2]]}, "input[0]: must be a string"),
        *(
            ("generate", {"keep_alive": bad}, "keep_alive: ")
            for bad in ("5", "", "1d", "m", "nanm", "1e3s", True)
        ),
    ],
)
def test_refusals(server, path, body, cause):
    error = post(server, path, body | {"stream": True}, 400)
    assert list(error) == ["error"] and cause in error["error"]


def test_an_error_within_a_stream(tmp_path):
    path = scripted_model.write(tmp_path / "m.gguf", "Hello there, friend.")
    with Server("-m", path, "-c", 1 << 15, "--no-repack") as server:
        body = {"prompt": "Hi", "options": {"ignore_eos": True}}
        response = server.send("POST", "/api/generate", body).getresponse()
        assert not json.loads(response.readline())["done"]
        with path.open("ab") as file:
            file.write(b"changed")
        last = json.loads(response.read().splitlines()[-1])
        assert list(last) == ["error"] and "m.gguf" in last["error"]
        server.process.kill()


# Embeddings


def test_embed(server):
    texts = ["the tide", "bees"]
    same = server.post("/v1/embeddings", {"model": "bert", "input": texts})
    reply = post(
        server, "embed", {"model": "bert", "input": texts, "options": {"num_ctx": 2}, "dimensions": 0}
    )
    assert set(reply) == {"model", "embeddings", "total_duration", "load_duration", "prompt_eval_count"}
    assert reply["embeddings"] == [row["embedding"] for row in same["data"]]
    assert reply["prompt_eval_count"] == same["usage"]["prompt_tokens"]
    (short,) = post(server, "embed", {"model": "bert", "input": texts[0], "dimensions": 4})["embeddings"]
    first = reply["embeddings"][0][:4]
    assert short == pytest.approx([value / math.hypot(*first) for value in first], abs=1e-6)
    for empty in ("", list[str](), None):
        assert post(server, "embed", {"model": "bert", "input": empty})["embeddings"] == []


def test_the_older_route_for_embeddings(server):
    (same,) = server.post("/v1/embeddings", {"model": "bert", "input": "bees"})["data"]
    assert post(server, "embeddings", {"model": "bert", "prompt": "bees"}) == {"embedding": same["embedding"]}
    assert post(server, "embeddings", {"model": "bert"}) == {"embedding": []}


def test_a_long_text_is_cut_only_if_the_request_says_so(server):
    body = {"model": "bert", "input": "the tide " * 600}
    assert '"truncate": true' in post(server, "embed", body, 400)["error"]
    assert len(post(server, "embed", body | {"truncate": True})["embeddings"]) == 1


# Models


def loaded(server):
    return {model["name"]: model for model in server.get("/api/ps")["models"]}


def test_tags(server):
    models = server.get("/api/tags")["models"]
    assert [model["name"] for model in models] == ["agent:latest", "bert:latest", "coder:latest"]
    assert len({model["digest"] for model in models}) == 3
    for model in models:
        assert set(model) == {"name", "model", "modified_at", "size", "digest", "details"}
        assert re.fullmatch("[0-9a-f]{64}", model["digest"]) and model["size"] > 0
    details = models[0]["details"]
    assert (details["format"], details["family"], details["families"]) == ("gguf", "llama", ["llama"])
    assert re.fullmatch(r"[\d.]+[KM]", details["parameter_size"]) and details["quantization_level"] == "F32"


def test_show_loads_nothing(server):
    post(server, "generate", {"keep_alive": 0})
    shown = server.post("/api/show", {"model": "", "name": "agent"})
    assert "agent:latest" not in loaded(server)
    assert shown["template"] == agent_model.TEMPLATE
    assert shown["capabilities"] == ["completion", "tools", "thinking"]
    assert post(server, "show", {"model": "coder"})["capabilities"] == ["completion", "insert"]
    assert post(server, "show", {"model": "bert"})["capabilities"] == ["embedding"]
    info = shown["model_info"]
    assert (info["general.architecture"], info["llama.context_length"]) == ("llama", 512)
    assert info["general.parameter_count"] == sum(math.prod(tensor["shape"]) for tensor in shown["tensors"])
    assert info["tokenizer.ggml.tokens"] is None
    assert "<|im_end|>" in post(server, "show", {"verbose": True})["model_info"]["tokenizer.ggml.tokens"]


@pytest.mark.parametrize("path", ["chat", "generate"])
def test_an_empty_request_loads_or_unloads(server, path):
    assert server.post(f"/api/{path}", {"model": "agent"})["done_reason"] == "load"
    model = loaded(server)["agent:latest"]
    assert (model["size_vram"], model["context_length"]) == (0, 512) and model["size"] > 0
    assert server.post(f"/api/{path}", {"model": "agent", "keep_alive": "0"})["done_reason"] == "unload"
    assert "agent:latest" not in loaded(server)


def test_keep_alive(server):
    for given, seconds in ((900, 900), ("1h30m", 5400), ("1.5h", 5400), ("600000ms", 600)):
        post(server, "chat", asking("Hi", keep_alive=given))
        expires = datetime.fromisoformat(loaded(server)["agent:latest"]["expires_at"]).timestamp()
        assert expires - time.time() == pytest.approx(seconds, abs=100)
    for forever in (-1, "-1m", 1e300):
        post(server, "chat", asking("Hi", keep_alive=forever))
        assert datetime.fromisoformat(loaded(server)["agent:latest"]["expires_at"]).year > 2200
    assert post(server, "chat", asking("Hi", keep_alive=0))["message"]["content"] == HELLO
    wait_until(lambda: "agent:latest" not in loaded(server))


@pytest.mark.parametrize("path", ["chat", "generate", "embed", "embeddings", "show"])
def test_an_unknown_model(server, path):
    error = post(server, path, {"model": "absent"}, 404)["error"]
    assert "absent" in error and "coder" in error


def test_pull_from_hugging_face(hub, agent_file):
    hub.files = {"agent-Q8_0.gguf": agent_file.read_bytes()}
    with Server("--models-download", "-c", 64, env=hub.env) as server:
        *progress, last = lines(server, "/api/pull", {"model": f"hf.co/{hub.repo}:Q8_0"})
        assert last == {"status": "success"} and progress[-1]["status"] == "pulling agent-Q8_0.gguf"
        assert progress[-1]["completed"] == progress[-1]["total"] == agent_file.stat().st_size
        for name in (f"hf.co/{hub.repo}:Q8_0", f"hf.co/{hub.repo}"):
            assert post(server, "pull", {"model": name}) == {"status": "success"}
            assert post(server, "chat", asking("Hi", model=name))["message"]["content"] == HELLO
        assert "Q2_K" in post(server, "pull", {"model": f"hf.co/{hub.repo}:Q2_K"}, 500)["error"]


def test_pull_without_a_download(server):
    assert lines(server, "/api/pull", {"model": "agent:latest"}) == [{"status": "success"}]
    assert "ollama pull" in post(server, "pull", {"model": "llama3.2"}, 404)["error"]
    assert "--models-download" in server.post("/api/pull", {"model": "hf.co/owner/repo"}, 403)["error"]


def test_changes_to_models_are_refused(server):
    blob = "/api/blobs/sha256:" + "0" * 64
    for method, path in (
        *(("POST", path) for path in ("/api/create", "/api/copy", "/api/push", blob)),
        ("DELETE", "/api/delete"),
    ):
        response = server.request(method, path, b"any bytes")
        assert response.status == 501 and "weft" in response.json["error"]


def test_what_clients_probe(server, agent_file):
    assert re.fullmatch(r"\d+\.\d+\.\d+", server.get("/api/version")["version"])
    assert server.request("HEAD", "/").status == 200
    ollamas_port = {"Host": "localhost:11434"}
    assert server.request("GET", "/", headers=ollamas_port).text == "Ollama is running"
    assert "<html" in server.request("GET", "/", headers=ollamas_port | {"Accept": "text/html,*/*"}).text
    with Server("-m", agent_file, "-c", 64, "--no-webui", "--api-key", "secret") as closed:
        assert closed.request("HEAD", "/", headers=ollamas_port).status == 200
        assert "key" in closed.get("/api/tags", 401)["error"]
