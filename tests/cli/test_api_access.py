"""What one key can see of another's requests, and which pages --allow-origin lets in."""

from typing import Any

import pytest

import harness
from serving import Server, wait_until

PATH = "/v1/responses"
A: dict[str, Any] = {"headers": {"Authorization": "Bearer alice"}}
B: dict[str, Any] = {"headers": {"Authorization": "Bearer bob"}}


@pytest.fixture(scope="module")
def server(agent_file):
    origins = ("--allow-origin", "vscode-webview://*,https://*.app.example/,http://box.example:*")
    with Server("-m", agent_file, "-c", 2048, "-np", 2, "--api-key", "alice,bob", *origins) as running:
        yield running


def test_another_keys_id_is_an_unknown_id(server):
    first = server.post(PATH, {"input": "The PIN is 7391"}, **A)
    (question,) = server.get(f"{PATH}/{first['id']}/input_items", **A)["data"]
    ids = [first["id"], first["output"][0]["id"], question["id"]]

    def attempts(who):
        replies = [
            *(
                server.request("GET", f"{PATH}/{ids[0]}{tail}", **who)
                for tail in ("", "?stream=true", "/input_items")
            ),
            server.request("POST", PATH, {"input": "Hi", "previous_response_id": ids[0]}, **who),
            server.request("POST", f"{PATH}/input_tokens", {"previous_response_id": ids[0]}, **who),
            *(server.request("POST", PATH, {"input": [{"id": item}]}, **who) for item in ids[1:]),
            server.request("DELETE", f"{PATH}/{ids[0]}", **who),
        ]
        return [(reply.status, reply.text) for reply in replies]

    while_stored = attempts(B)
    assert [status for status, _ in while_stored] == [404, 404, 404, 400, 400, 404, 404, 404]
    assert {status for status, _ in attempts(A)} == {200}
    assert attempts(B) == attempts(A) == while_stored


def test_slots_show_only_a_keys_own_requests(tiny_gguf):
    with Server("-m", tiny_gguf(), "-c", 100000, "-np", 1, "--api-key", "alice,bob") as server:
        idle = server.get("/slots", **B)
        running = server.send("POST", "/completion", {"prompt": "a", "ignore_eos": True}, **A)
        wait_until(lambda: server.get("/slots", **A)[0]["is_processing"])
        assert server.get("/slots?fail_on_no_slot=1", **B) == idle
        assert server.get("/slots", **A)[0]["is_processing"]
        running.close()


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("vscode-webview://1a2b", 200),
        ("https://a.b.APP.example", 200),
        ("http://box.example:3000", 200),
        ("https://app.example", 403),
        ("https://a.app.example.org", 403),
        ("http://a.app.example", 403),
        ("http://box.example.org:3000", 403),
    ],
)
def test_a_star_in_an_origin(server, origin, status):
    reply = server.request("GET", "/health", headers={"Origin": origin})
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (
        status,
        origin if status == 200 else None,
    )


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--allow-origin", "app.example", "needs a scheme"),
        ("--allow-origin", "https://app.example/chat", "has no path"),
        ("--allow-origin", "https://app.example:443", "leave out that port"),
        ("--allow-origin", "moz-extension://", "needs a host"),
        ("--allow-host", "https://box.example", "without a scheme"),
    ],
)
def test_what_could_match_nothing_is_refused(agent_file, flag, value, words):
    assert words in harness.run("serve", "-m", agent_file, "--port", 0, flag, value, status=2).stderr
