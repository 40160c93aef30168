"""`weft serve` offers the models of Ollama's store as their manifests say, and writes nothing there."""

import os

import pytest

import scripted_model
from agent_model import says
from ollama_store import LIBRARY, add, layer
from serving import Server
from talker import asking

GO_TEMPLATE = "{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}"
EXAMPLES = [says("user", "Hi"), says("assistant", "Arr!")]


def serve(tmp_path, *flags, **env):
    return Server("-c", 256, *flags, env={"HF_HOME": tmp_path / "empty"} | env)


@pytest.fixture(scope="module")
def store(tmp_path_factory, agent_file):
    store = tmp_path_factory.mktemp("store [1]")
    bare = scripted_model.write(store / "bare.gguf", "Hello there.", template=None)
    add(store, f"{LIBRARY}/agent/latest", model=agent_file, template=GO_TEMPLATE, projector="images")
    add(store, "hf.co/Owner/Agent-GGUF/Q8_0", model=agent_file)
    params = {"stop": [" there"], "num_ctx": 8, "n": 2}
    texts = {"system": "Be a pirate.", "messages": EXAMPLES, "license": "MIT"}
    add(store, "registry.ollama.ai/me/pirate/v1", model=agent_file, params=params, **texts)
    add(store, f"{LIBRARY}/go/latest", model=bare, template=GO_TEMPLATE)
    add(store, f"{LIBRARY}/rendered/latest", model=bare, template="{{ .Prompt }}", config={"renderer": "own"})
    add(store, f"{LIBRARY}/base/latest", model=agent_file, template="{{ .Prompt }}")
    add(store, f"{LIBRARY}/agent/.DS_Store")
    return store


@pytest.fixture(scope="module")
def server(store, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("home"), OLLAMA_MODELS=store) as running:
        yield running


def names(server):
    return {model["name"] for model in server.get("/api/tags")["models"]}


def chat(server, model, status=200, **fields):
    return server.post("/api/chat", asking("Hello", model=model, stream=False) | fields, status)


def test_models_have_ollamas_names(server, store):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in store.rglob("*")}

    before = state()
    expected = {"agent:latest", "hf.co/Owner/Agent-GGUF:Q8_0", "me/pirate:v1", "go:latest", "base:latest"}
    assert names(server) >= expected and not any("DS_Store" in name for name in names(server))
    for name in ("agent", "agent:latest", "AGENT", "hf.co/Owner/Agent-GGUF:Q8_0"):
        assert chat(server, name)["message"]["content"] == "Hello there, friend."
    assert state() == before


def test_the_store_in_the_home_folder(tmp_path, agent_file):
    add(tmp_path / ".ollama/models", f"{LIBRARY}/mine/7b", model=agent_file)
    with serve(tmp_path, HOME=tmp_path, OLLAMA_MODELS="") as server:
        assert "mine:7b" in names(server)


def test_parameters_are_defaults_in_every_api(server):
    assert chat(server, "me/pirate:v1")["message"]["content"] == "Hello"
    assert chat(server, "me/pirate:v1", options={"stop": [" friend"]})["message"]["content"] == "Hello there,"
    (choice,) = server.post("/v1/chat/completions", asking("Hello", model="me/pirate:v1"))["choices"]
    assert choice["message"]["content"] == "Hello"


@pytest.mark.parametrize("own", [[], [says("system", "Be brief.")]])
def test_the_system_text_and_the_messages_open_a_chat(server, own):
    def prompt(model, messages):
        return server.post("/apply-template", {"model": model, "messages": messages})["prompt"]

    question = says("user", "Hello")
    whole = [*(own or [says("system", "Be a pirate.")]), *EXAMPLES, question]
    assert prompt("me/pirate:v1", [*own, question]) == prompt("agent", whole)
    n_tokens = chat(server, "agent", messages=whole)["prompt_eval_count"]
    assert chat(server, "me/pirate:v1", messages=[*own, question])["prompt_eval_count"] == n_tokens
    body = {
        "model": "me/pirate:v1",
        "prompt": "Hello",
        "stream": False,
        "system": own and own[0]["content"] or None,
    }
    assert server.post("/api/generate", body)["prompt_eval_count"] == n_tokens


def test_an_error_counts_the_clients_messages(server):
    body = {"model": "me/pirate:v1", "messages": [says("user", "Hi"), says("user", 5)]}
    assert server.post("/v1/chat/completions", body, 400)["error"]["param"] == "messages[1].content"


def test_show_gives_the_layers(server):
    shown = server.post("/api/show", {"model": "me/pirate:v1"})
    assert (shown["system"], shown["messages"], shown["license"]) == ("Be a pirate.", EXAMPLES, "MIT")
    assert ["stop", '" there"'] in [line.split(maxsplit=1) for line in shown["parameters"].splitlines()]


@pytest.mark.parametrize("model", ["go", "rendered"])
def test_a_go_template_alone_is_refused_for_chats(server, model):
    body = {"model": model, "prompt": "Hello", "stream": False}
    assert "Go template" in chat(server, model, 400)["error"]
    assert "Go template" in server.post("/api/generate", body, 400)["error"]
    assert (
        server.post("/api/generate", body | {"raw": True, "options": {"num_predict": 1}})["eval_count"] == 1
    )


def test_a_preset_gives_such_a_model_a_template(store, tmp_path):
    (tmp_path / "chat.jinja").write_text(scripted_model.CHATML)
    (tmp_path / "models.ini").write_text(f"[go]\nchat-template-file = {tmp_path / 'chat.jinja'}\n")
    with serve(tmp_path, "--models-preset", tmp_path / "models.ini", OLLAMA_MODELS=store) as server:
        assert chat(server, "go")["message"]["content"] == "Hello there."


def test_a_template_of_only_the_prompt_adds_nothing(server):
    body = {"model": "base", "prompt": "Hello", "stream": False, "options": {"num_predict": 1}}
    counts = [server.post("/api/generate", body | {"raw": raw})["prompt_eval_count"] for raw in (False, True)]
    assert counts[0] == counts[1]


def test_a_model_that_is_created_again_is_followed(server, store, agent_file):
    for stop, expected in ((" there", "Hello"), (" friend", "Hello there,")):
        add(store, f"{LIBRARY}/changing/latest", model=agent_file, params={"stop": [stop]})
        assert "changing:latest" in names(server)
        assert chat(server, "changing")["message"]["content"] == expected


def test_a_bad_manifest_costs_only_its_model(server, store, agent_file):
    good = layer(store, "model", agent_file)
    os.mkfifo(store / "blobs" / f"sha256-{'f' * 64}")
    cases = {
        "an adapter": [good, layer(store, "adapter", "x")],
        "Ollama's cloud": [],
        "unsupported type 'tensor'": [layer(store, "tensor", "x")],
        "several files": [good, good],
        "without a SHA-256 digest": [good | {"digest": "sha256:" + "../bare.gguf".rjust(64, "/")}],
        "No such file": [good | {"digest": "sha256:" + "0" * 64}],
        "of the size that its manifest gives": [good | {"size": 1}],
        "is not a file": [good, layer(store, "system", "") | {"digest": "sha256:" + "f" * 64}],
        "at most 1 MiB": [good, layer(store, "system", "x" * (2 << 20))],
        "is not a JSON object": [good, layer(store, "params", [1])],
        "is not JSON": [good, layer(store, "messages", "[{")],
        "more than 64 layers": [good, *[layer(store, "license", "x")] * 64],
    }
    for number, (cause, layers) in enumerate(cases.items()):
        add(store, f"{LIBRARY}/bad/{number}", *layers)
        error = chat(server, f"bad:{number}", 400)["error"]
        assert cause in error and f"bad:{number}" in error
    add(store, f"{LIBRARY}/bad/cut").write_text('{"layers": [')
    assert "is not JSON" in chat(server, "bad:cut", 400)["error"]
    assert "agent:latest" in names(server) and chat(server, "agent")["done"]
