"""Fixtures for the tests of the weft command. harness.py runs it; bench/gguf_file.py builds odd files."""

import functools

import pytest

pytest.register_assert_rewrite("harness")

import agent_model  # noqa: E402
import harness  # noqa: E402
import mock_hub  # noqa: E402
from serving import Server  # noqa: E402


@pytest.fixture(scope="session")
def weft():
    """weft("info", "-m", path, status=0): see harness.run."""
    return harness.run


@pytest.fixture(scope="session")
def tiny_folder():
    """tiny_folder("tiny-gpt2"): a Hugging Face folder. Copy it before you change it."""
    return lambda name="tiny-llama": harness.FIXTURES / name


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    """tiny_gguf("tiny-gpt2", "F16"): that folder through `weft quantize`. Copy it before you change it."""
    folder = tmp_path_factory.mktemp("models")

    @functools.cache
    def quantized(name="tiny-llama", weight_type="Q8_0"):
        path = folder / f"{name}-{weight_type}.gguf"
        harness.run("quantize", harness.FIXTURES / name, path, weight_type, "--allow-requantize")
        return path

    return quantized


@pytest.fixture
def hub(tmp_path):
    """An empty hub on 127.0.0.1 and an empty cache: see mock_hub.HubAndCache."""
    with mock_hub.HubAndCache(tmp_path / "home") as server:
        yield server


@pytest.fixture(scope="session")
def agent_file(tmp_path_factory):
    """The scripted model of agent_model.py."""
    return agent_model.write(tmp_path_factory.mktemp("agent"))


@pytest.fixture(scope="module")
def server(agent_file):
    """Serves that model. A module that needs another has a fixture of its own."""
    with Server("-m", agent_file, "-c", 2048, "--seed", 1) as running:
        yield running
