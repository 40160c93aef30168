"""weft serve with several models: their names, llama-server's routes for them, and presets."""

import os
import shutil
import time

import pytest

import encoders
import harness
import talker
from mock_hub import REPO
from serving import Server, parse_events, raw_request, wait_until

HELLO = {"prompt": [5, 6, 7], "max_tokens": 4, "temperature": 0, "logprobs": 1}


@pytest.fixture
def env(tmp_path):
    return {"HF_HOME": tmp_path / "home", "OLLAMA_MODELS": tmp_path / "ollama"}


@pytest.fixture
def folder(tmp_path, tiny_gguf):
    """With the models a, b and c."""
    (tmp_path / "models").mkdir()
    for name, model in zip("abc", harness.MODELS, strict=True):
        shutil.copy(tiny_gguf(model), tmp_path / "models" / f"{name}.gguf")
    return tmp_path / "models"


def states(server, **options):
    return {model["id"]: model["status"]["value"] for model in server.get("/models", **options)["data"]}


def loaded(server):
    return "".join(name for name, state in states(server).items() if state == "loaded")


def complete(server, name, status=200, path="/v1/completions", **options):
    return server.post(path, HELLO | {"model": name}, status, **options)


def test_each_kind_of_model_answers_on_one_port(tmp_path, env):
    flags = ["-m", talker.write(tmp_path)]
    flags += ["-m", encoders.FOLDERS / "bert", "-m", encoders.FOLDERS / "bert-reranker"]
    requests = {
        "talker": ("/v1/chat/completions", talker.asking("Hi"), "choices"),
        "bert": ("/v1/embeddings", {"input": ["one", "two"]}, "data"),
        "bert-reranker": ("/v1/rerank", {"query": "one", "documents": ["two", "one"]}, "results"),
    }
    with Server(*flags, env=env) as server:
        kinds = {model["id"]: model["kind"] for model in server.get("/v1/models")["data"]}
        assert kinds == {"talker": "chat", "bert": "embedding", "bert-reranker": "rerank"}
        assert loaded(server) == ""
        for (name, (path, body, part)), model in zip(requests.items(), flags[1::2], strict=True):
            reply = server.post(path, body | {"model": name})
            with Server("-m", model) as alone:
                assert reply[part] == alone.post(path, body | {"model": "any name"})[part]
            assert reply["model"] == name
        for path, body in [
            ("/v1/messages", talker.asking("Hi", max_tokens=9)),
            ("/v1/responses", {"input": "Hi"}),
            ("/completion", {"prompt": "Hi", "n_predict": 2}),
        ]:
            assert server.post(path, body | {"model": "talker"})["model"] == "talker"
            server.post(path, body | {"model": "nobody"}, 404)


def test_a_request_names_only_what_is_offered(folder, env):
    with Server("--models-dir", folder, env=env) as server:
        for name in ("d", str(folder / "a.gguf"), "../models/a", REPO):
            error = complete(server, name, 404)["error"]
            assert error["code"] == "model_not_found" and error["message"].endswith("has a, b, c")
        assert "model: is required" in server.post("/v1/completions", HELLO, 400)["error"]["message"]
        complete(server, 5, 400)
        server.get("/v1/models/d", 404)
        assert loaded(server) == ""
        assert [complete(server, name)["model"] for name in ("a:latest", "B")] == ["a", "b"]
        assert server.get("/v1/models/a")["meta"]["n_vocab"] > 0
        assert "--models-download" in server.post("/models", {"model": REPO}, 403)["error"]["message"]
        assert server.request("DELETE", "/models?model=a").status == 403


def test_a_folder_is_read_as_llama_server_does_and_again_when_it_changes(folder, env):
    for path in ("one/x.gguf", "one/mmproj-F16.gguf", "two/p.gguf", "two/q.GGUF", "mmproj.gguf", "._a.gguf"):
        (folder / path).parent.mkdir(exist_ok=True)
        shutil.copy(folder / "a.gguf", folder / path)
    for name in ("s-00001-of-00002.gguf", "s-00002-of-00002.gguf", "notes.txt", "d.gguf.part"):
        (folder / name).write_text("text")
    (folder / "tiny").symlink_to(harness.FIXTURES / "tiny-llama")
    (folder / "empty").mkdir()
    with Server("--models-dir", folder, env=env) as server:
        assert list(states(server)) == ["a", "b", "c", "one", "p", "q", "s", "tiny"]
        complete(server, "tiny")
        (folder / "b.gguf").rename(folder / "new.gguf")
        complete(server, "new")
        complete(server, "b", 404)
        (folder / "tiny").unlink()
        assert "tiny" not in states(server)
        wait_until(lambda: "unloading tiny: it is no longer offered" in server.log)


def test_the_idle_model_that_was_used_longest_ago_goes(folder, env):
    with Server("--models-dir", folder, "--models-max", 2, env=env) as server:
        for name, expected in zip("abacb", ["a", "ab", "ab", "ac", "bc"], strict=True):
            complete(server, name)
            assert loaded(server) == expected


def test_loading_and_unloading_on_request(folder, env):
    with Server("--models-dir", folder, "--no-models-autoload", env=env) as server:
        watcher = server.connect()
        watcher.sendall(raw_request("/models/sse"))
        seen = watcher.recv(1 << 16)
        assert server.get("/props")["role"] == "router"
        assert server.get("/props?model=a")["model_alias"] == "a"
        assert "is not loaded" in complete(server, "a", 400)["error"]["message"]
        assert server.post("/models/load", {"model": "a"}) == {"success": True}
        complete(server, "a")
        complete(server, "b", path="/v1/completions?autoload=true")
        assert loaded(server) == "ab"
        assert server.post("/models/unload", {"model": "a"}) == {"success": True}
        assert loaded(server) == "b"
        server.post("/models/load", {"model": "d"}, 404)
        while b'"unloaded"' not in seen:
            seen += watcher.recv(1 << 16)
        lines = [line for line in seen.decode().splitlines() if line.startswith("data:")]
        changes = [(data["model"], data["data"]["status"]) for _, data in parse_events("\n\n".join(lines))]
        assert changes == [(m, s) for m in "ab" for s in ("loading", "loaded")] + [("a", "unloaded")]
        stopped = time.monotonic()
    assert time.monotonic() - stopped < 20, "the stream of events holds up no shutdown"


def test_a_single_model_sleeps_and_wakes(folder):
    with Server("-m", folder / "a.gguf", "--sleep-idle-seconds", 1) as server:
        expected = complete(server, "any name")["choices"]
        wait_until(lambda: server.get("/props")["is_sleeping"])
        server.get("/health")
        assert server.metrics() == {}
        assert states(server) == {"a.gguf": "sleeping"}
        assert server.post("/v1/completions", HELLO)["choices"] == expected
        assert server.log.count("serving a.gguf") == 2


def test_keys_stay_apart_on_each_model(folder, env):
    mine, theirs = ({"Authorization": f"Bearer {key}"} for key in ("mine", "theirs"))
    body = HELLO | {"prompt": list(range(5, 40)), "model": "a"}
    flags = ("--models-dir", folder, "--api-key", "mine,theirs", "--chat-template", "chatml")
    with Server(*flags, env=env) as server:
        server.get("/models", 401)
        server.post("/models/unload", {"model": "a"}, 401)
        usages = [server.post("/v1/completions", body, headers=key)["usage"] for key in (mine, mine, theirs)]
        assert [usage["prompt_tokens_details"]["cached_tokens"] > 0 for usage in usages] == [
            False,
            True,
            False,
        ]
        stored = server.post(
            "/v1/responses", {"model": "b", "input": "Hi", "max_output_tokens": 2}, headers=mine
        )
        counter = 'llamacpp:tokens_predicted_total{model="%s"}'
        assert [server.metrics(headers=mine)[counter % name] for name in "ab"] == [8, 2]
        assert [server.metrics(headers=theirs)[counter % name] for name in "ab"] == [4, 0]
        assert {slot["model"] for slot in server.get("/slots?model=b", headers=mine)} == {"b"}
        server.post("/models/unload", {"model": "b"}, headers=mine)
        assert server.get(f"/v1/responses/{stored['id']}", headers=mine) == stored
        server.get(f"/v1/responses/{stored['id']}", 404, headers=theirs)


def test_a_changed_file_costs_only_its_model(folder, env):
    with Server("--models-dir", folder, "--no-repack", env=env) as server:
        a, b = (complete(server, name)["choices"] for name in "ab")
        os.truncate(folder / "a.gguf", 100)
        assert "a.gguf" in complete(server, "a", 500)["error"]["message"]
        assert server.get("/models")["data"][0]["status"] == {"value": "unloaded", "failed": True}
        assert complete(server, "b")["choices"] == b != a
        shutil.copy(folder / "b.gguf", folder / "a.gguf")
        assert complete(server, "a")["choices"] == b


# Downloads


def test_what_is_downloaded_is_served_without_asking_the_hub(hub, env, tiny_gguf):
    hub.files = {"m-Q8_0.gguf": tiny_gguf().read_bytes()}
    with Server(env=env | hub.env) as server:
        assert "no models yet" in complete(server, f"{REPO}:Q8_0", 404)["error"]["message"]
        assert hub.requests == []
        hub.pull(":Q8_0")
        hub.requests.clear()
        assert complete(server, f"{REPO}:q8_0")["model"] == f"{REPO}:Q8_0"
        assert server.post("/v1/completions", HELLO)["model"] == f"{REPO}:Q8_0", "it is the only one"
        assert hub.requests == []
    with Server("-m", tiny_gguf(), "-m", tiny_gguf("tiny-gpt2"), env=env | hub.env) as server:
        assert list(states(server)) == ["tiny-gpt2-Q8_0", "tiny-llama-Q8_0"]


def test_a_flag_lets_clients_download_and_remove(hub, env, folder):
    hub.files = {"m-Q8_0.gguf": (folder / "a.gguf").read_bytes()}
    name = f"{REPO}:Q8_0"
    with Server("--models-dir", folder, "--models-download", env=env | hub.env) as server:
        server.post("/models", {"model": str(folder / "a.gguf")}, 400)
        assert server.post("/models", {"model": name}) == {"success": True}
        wait_until(lambda: name in states(server))
        assert complete(server, name)["choices"] == complete(server, "a")["choices"]
        assert server.request("DELETE", "/models?model=a").status == 400
        assert server.request("DELETE", f"/models?model={name}").status == 200
        complete(server, name, 404)
    assert harness.run("list", env=hub.env).stdout == ""


# Presets

PRESETS = """\
version = 1
; for all
[*]
c = 128
n-gpu-layers = 99
temp = 0.5  # a comment
top_k = 3

[a]
ctx-size = 192
LLAMA_ARG_N_PARALLEL = 3
no-cache-prompt = true
temp = 0.25
top-k = 4
alias = first, primary

[mine]
model = "{folder}/b.gguf"
load-on-startup = true
"""


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" = ", "\t=").replace("\n", " \n  ").encode("utf-16"),
    ],
)
def test_flags_go_over_a_section_and_that_over_the_common_one(folder, env, tmp_path, save):
    (tmp_path / "p.ini").write_bytes(save(PRESETS.format(folder=folder)))
    flags = ("--models-dir", folder, "--models-preset", tmp_path / "p.ini", "--top-k", 7)
    with Server(*flags, env=env | {"WEFT_CTX_SIZE": 64}) as server:
        assert loaded(server) == "mine"
        assert complete(server, "primary")["model"] == "a"
        found = {}
        for name in ("a", "mine"):
            props = server.get(f"/props?model={name}")
            usual = props["default_generation_settings"]
            found[name] = (
                usual["n_ctx"],
                props["total_slots"],
                *map(usual["params"].get, ("temperature", "top_k")),
            )
        assert found == {"a": (192, 3, 0.25, 7), "mine": (128, 16, 0.5, 7)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nctx-siez = 5", "[a]: unknown option '--ctx-siez'; did you mean '--ctx-size'?"),
        ("[a]\nc = many", "[a]: c: expected a whole number"),
        ("[a]\nc = 1\n\nc = 2", "line 4: 'c' is given twice"),
        ("[a]\n[a]", "line 2: 'a' is given twice"),
        ("c = 1", "line 1: 'c' is in no section"),
        ("[a\nc = 1", "line 1: expected [NAME]"),
        ("[a]\njinja", "line 2: expected [NAME] or KEY = VALUE"),
        ("[a]\napi-key = secret", "api-key is for the whole server"),
        ("[a]\nlora = x.gguf", "lora"),
        ("[*]\nmodel = x.gguf", "a section of their own"),
        ("[a]\nload-on-startup = maybe", "load-on-startup: expected true"),
        ("[a]\nchat-template-kwargs = [", "chat-template-kwargs"),
    ],
)
def test_a_faulty_preset_is_refused_at_the_start(tmp_path, env, text, message):
    (tmp_path / "p.ini").write_text(text)
    refusal = harness.refusal("serve", "--port", 0, "--models-preset", tmp_path / "p.ini", env=env)
    assert "p.ini" in refusal and message in refusal


def test_a_preset_without_a_model_is_noted_and_costs_no_other(folder, env, tmp_path):
    (tmp_path / "p.ini").write_text("[aa]\nc = 64\n[lost]\nmodel = lost.gguf")
    with Server("--models-dir", folder, "--models-preset", tmp_path / "p.ini", env=env) as server:
        assert "[aa] is no model that is offered" in server.log
        assert "[lost]: there is no 'lost.gguf'" in server.log
        complete(server, "lost", 500)
        complete(server, "a")


def test_a_preset_downloads_its_model_when_it_is_first_needed(hub, env, folder, tmp_path):
    hub.files = {"m-Q8_0.gguf": (folder / "a.gguf").read_bytes()}
    (tmp_path / "p.ini").write_text(
        f"[mine]\nhf-repo = {REPO}:Q8_0\ndedup-cache-models = 1\nmodel-draft = {folder}/a.gguf"
    )
    with Server("--models-preset", tmp_path / "p.ini", env=env | hub.env) as server:
        assert states(server) == {"mine": "unloaded"} and hub.requests == []
        expected = complete(server, "mine")["choices"]
        assert list(states(server)) == ["mine"] and len(hub.downloads()) == 1
        assert complete(server, "mine")["choices"] == expected


def test_faulty_flags_are_refused_at_the_start(folder, env):
    def refusal(*flags, status):
        return harness.run("serve", "--port", 0, *flags, env=env, status=status).stderr

    a = folder / "a.gguf"
    assert "two models have the name 'a'" in refusal("-m", a, "-m", a, status=2)
    assert "-a names the model of a single -m" in refusal("--models-dir", folder, "-a", "x", status=2)
    assert "d.gguf" in refusal("-m", a, "-m", folder / "d.gguf", status=1)
    assert "--models-dir: cannot read" in refusal("--models-dir", folder / "none", status=1)
