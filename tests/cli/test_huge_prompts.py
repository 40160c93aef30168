"""A text that cannot fit the context is refused without being tokenized whole."""

from pathlib import Path

import pytest

import harness
from serving import Server

TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
REQUESTS = {
    "/v1/completions": lambda text: {"prompt": text},
    "/v1/chat/completions": lambda text: {"messages": [{"role": "user", "content": text}]},
    "/v1/messages": lambda text: {"max_tokens": 1, "messages": [{"role": "user", "content": text}]},
    "/v1/responses": lambda text: {"input": text},
}


def refuse_spaces(tmp_path, name, route, n_bytes):
    """Returns the server's peak of memory, or 0 where that is not known."""
    (tmp_path / "chat.jinja").write_text(TEMPLATE)
    with Server(
        "-m", harness.FIXTURES / name, "-c", 256, "--chat-template-file", tmp_path / "chat.jinja"
    ) as server:
        message = server.post(route, REQUESTS[route](" " * n_bytes), status=400)["error"]["message"]
        assert "at least 66049 tokens" in message  # the counting stopped there
        status = Path(f"/proc/{server.process.pid}/status")
        return int(status.read_text().split("VmHWM:")[1].split()[0]) << 10 if status.exists() else 0


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-llama-odd"])
@pytest.mark.parametrize("route", REQUESTS)
def test_counting_stops(tmp_path, name, route):
    refuse_spaces(tmp_path, name, route, 1_000_000)


def test_the_largest_message_takes_little_memory(tmp_path):
    if harness.is_sanitized() or not Path("/proc/self/status").exists():
        pytest.skip("needs Linux's peak of memory, without a sanitizer's own")
    n_bytes = 33_000_000
    assert 0 < refuse_spaces(tmp_path, "tiny-llama", "/v1/chat/completions", n_bytes) < 18 * n_bytes
