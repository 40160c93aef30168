"""owner/repo:quant as a model, against a hub on this machine."""

import os
import signal
import threading

import pytest

import harness
import scripted_model
import weft
from mock_hub import REPO, HubAndCache


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HubAndCache(tmp_path / "home") as running:
        running.files["m-Q8_0.gguf"] = scripted_model.write(tmp_path / "m.gguf", "It is salty.").read_bytes()
        env = harness.environment(running.env)
        for name in os.environ.keys() - env.keys():
            monkeypatch.delenv(name)
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        yield running


def test_a_name_is_downloaded_once_into_the_commands_cache(hub, capfd):
    for _ in range(2):
        assert weft.Model(f"{REPO}:q8_0", threads=1, draft_model=REPO).chat("Why?").text == "It is salty."
    assert hub.pull(":Q8_0", HF_HUB_OFFLINE=1).name == "m-Q8_0.gguf"
    assert len(hub.downloads()) == 1
    assert capfd.readouterr() == ("", "")


def test_a_mistyped_path_does_not_reach_the_hub(hub, tmp_path):
    (tmp_path / "models").mkdir()
    for path in ("models/tpyo", "other/absent.gguf", tmp_path.__class__(REPO)):
        with pytest.raises(FileNotFoundError, match=r"^\[Errno 2\] No such file"):
            weft.Model(path)
    assert not hub.requests


def test_a_failed_download_names_the_cause(hub, monkeypatch):
    with pytest.raises(OSError, match="'owner/absent' is not a file or folder here.*HTTP 40"):
        weft.Model("owner/absent")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(OSError, match="not in the cache") as raised:
        weft.Model(REPO)
    assert " -" not in str(raised.value)


def test_ctrl_c_stops_a_download_and_a_later_call_finishes_it(hub):
    has_hung_up = threading.Event()

    def stall(handler):
        os.kill(os.getpid(), signal.SIGINT)
        handler.connection.settimeout(20)
        handler.connection.recv(1)
        has_hung_up.set()

    hub.file_faults.append(stall)
    with pytest.raises(KeyboardInterrupt):
        weft.Model(REPO)
    assert has_hung_up.wait(10)
    assert weft.Model(REPO, threads=1).chat("Why?").text == "It is salty."


def test_a_draft_head_comes_with_its_model(hub):
    def generate(name=REPO, **options):
        reply = weft.Model(name, threads=1, **options).generate("0a", max_tokens=3, temperature=0)
        return reply.text, reply.drafted_tokens > 0  # only the first step is free of the clock

    heads = harness.FIXTURES / "heads"
    text, _ = generate(heads / "qwen3.gguf", max_draft=0)
    assert generate(heads / "qwen3.gguf", draft_model=heads / "dflash-qwen3.gguf") == (text, True)
    assert generate(heads / "qwen35.gguf")[1]
    assert not generate(heads / "qwen35.gguf", draft_head="none")[1]

    names = {"m-Q8_0": "qwen3", "eagle3-m-Q8_0": "eagle3-qwen3", "dflash-m-Q8_0": "mtp-gemma4"}
    hub.files = {f"{name}.gguf": (heads / f"{file}.gguf").read_bytes() for name, file in names.items()}
    assert generate() == generate(heads / "qwen3.gguf", draft_model=REPO) == (text, True)
    assert [request.file for request in hub.downloads()] == ["m-Q8_0.gguf", "eagle3-m-Q8_0.gguf"]
    assert generate(draft_head="none") == (text, False)
    with pytest.warns(UserWarning, match="the draft head is not used: .* another model"):
        assert generate(draft_head="dflash") == (text, False)
