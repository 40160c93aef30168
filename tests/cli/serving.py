"""Runs `weft serve` for the tests, on a free port of 127.0.0.1, and talks to it."""

import http.client
import json
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness

PATIENCE = 120  # seconds; only a failing test waits that long


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


def parse_events(text: str) -> Iterator[tuple[str | None, Any]]:
    """The name and the data of each server-sent event. Data is parsed, but for [DONE]."""
    for block in text.split("\n\n"):
        fields = dict(line.split(": ", 1) for line in block.split("\n") if line and line[0] != ":")
        if fields:
            data = fields["data"]
            yield fields.get("event"), data if data == "[DONE]" else json.loads(data)


def raw_request(path: str, body: Any = None, **headers: str) -> bytes:
    data = b"" if body is None else json.dumps(body).encode()
    lines = [
        f"{'POST' if data else 'GET'} {path} HTTP/1.1",
        "Host: localhost",
        f"Content-Length: {len(data)}",
    ]
    return "\r\n".join([*lines, *(f"{k}: {v}" for k, v in headers.items()), "", ""]).encode() + data


def read_all(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def wait_until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


class Server:
    """with Server("-m", model, "-c", 256) as server: it must then end cleanly on SIGTERM.

    It has one thread unless the flags say otherwise, since tests run side by side.
    """

    def __init__(
        self,
        *flags: object,
        env: Mapping[str, object] | None = None,
        start: Sequence[str] = (*harness.COMMAND, "serve", "--port", "0", "-t", "1"),
        **options: Any,
    ) -> None:
        self.command = [*start, *map(str, flags)]
        self.folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self.folder.name) / "log"
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=harness.environment(env), **options)
        self.port = int(wait_until(self._listening)[1] or 0)
        self.url = f"http://127.0.0.1:{self.port}"

    def _listening(self) -> re.Match[str] | None:
        assert self.process.poll() is None, f"{shlex.join(self.command)}\n{self.log}"
        return re.search(r"listening on (?:http://\S+:(\d+)|unix:)\S*\n", self.log)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(PATIENCE) in (0, -signal.SIGKILL), self.log
        finally:
            self.process.kill()
            self.folder.cleanup()

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def send(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> http.client.HTTPConnection:
        """Sends a request, and leaves its answer unread. `body` is JSON, or bytes to send as they are."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, data, {"Content-Type": "application/json", **(headers or {})})
        return connection

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        connection = self.send(method, path, body, headers)
        try:
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def _expect(self, status: int, *request: Any, **options: Any) -> Response:
        response = self.request(*request, **options)
        assert response.status == status, response.text
        return response

    def get(self, path: str, status: int = 200, **options: Any) -> Any:
        return self._expect(status, "GET", path, **options).json

    def post(self, path: str, body: Any, status: int = 200, **options: Any) -> Any:
        return self._expect(status, "POST", path, body, **options).json

    def events(self, path: str, body: dict[str, Any], **options: Any) -> list[tuple[str | None, Any]]:
        """The whole of a streamed answer."""
        response = self._expect(200, "POST", path, body | {"stream": True}, **options)
        assert response.headers["Content-Type"].startswith("text/event-stream")
        return list(parse_events(response.text))

    def metrics(self, **options: Any) -> dict[str, float]:
        lines = self._expect(200, "GET", "/metrics", **options).text.splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}
