"""weft behind nginx, with the configuration that docs/guide/server.md gives."""

import copy
import os
import re
import shutil
import socket
import subprocess

import pytest

import agent_model
from agent_model import says
from harness import ROOT
from serving import Server, wait_until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not NGINX, reason="needs nginx")

KEY = {"Authorization": "Bearer sesame"}
HEADERS = KEY | {"Host": "weft.example:8443", "Origin": "https://weft.example:8443"}
CHAT = {"messages": [says("user", "Hi")]}
SURROUNDINGS = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server { listen 127.0.0.1:%d; %s }
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """A Server whose requests go through nginx."""
    folder = tmp_path_factory.mktemp("nginx")
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/guide/server.md").read_text(), re.S)
    flags = ("-c", 100000, "-np", 1, "--allow-host", "weft.example", "--api-key", "sesame")
    with Server("-m", agent_model.write(folder), *flags) as server:
        assert location.count("127.0.0.1:8080") == 1
        front = copy.copy(server)
        front.port = free_port()
        text = SURROUNDINGS % (front.port, location.replace(":8080", f":{server.port}"))
        (folder / "nginx.conf").write_text(text)
        with subprocess.Popen([str(NGINX), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                # It writes this file once it listens.
                wait_until(lambda: (folder / "pid").exists() or nginx.poll() is not None)
                assert nginx.poll() is None
                yield front
            finally:
                nginx.terminate()


def test_the_guards_see_the_client(proxy):
    response = proxy.request("GET", "/props", headers=HEADERS)
    assert (response.status, response.headers["Server"][:5]) == (200, "nginx")
    proxy.get("/props", status=401)
    proxy.get("/props", status=403, headers=KEY | {"Host": "other.example"})


def test_a_body_past_the_limit_that_nginx_has_by_default(proxy):
    reply = proxy.post("/v1/chat/completions", CHAT | {"user": "x" * (1100 << 10)}, headers=HEADERS)
    assert reply["choices"][0]["message"]["content"] == "Hello there, friend."


@pytest.mark.parametrize(
    ("path", "body"),
    [("/v1/chat/completions", CHAT), ("/v1/messages", CHAT), ("/v1/responses", {"input": "Hi"})],
)
def test_a_stream_flows_and_ends_with_its_client(proxy, path, body):
    def is_running():
        return any(slot["is_processing"] for slot in proxy.get("/slots", headers=HEADERS))

    connection = proxy.send("POST", path, body | {"stream": True, "ignore_eos": True}, HEADERS)
    response = connection.getresponse()
    assert any(b" friend." in line for line in response)
    wait_until(is_running)
    # This one has to wait, so its first event could never fill a buffer.
    with proxy.send(
        "POST", "/v1/responses", {"input": "Hi", "stream": True}, HEADERS
    ).getresponse() as waiting:
        assert waiting.readline() == b"event: response.created\n"
    response.close()
    connection.close()
    wait_until(lambda: not is_running())
