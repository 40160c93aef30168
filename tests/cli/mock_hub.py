"""A Hugging Face hub on 127.0.0.1, with faults on demand."""

import contextlib
import hashlib
import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import harness

REPO = "owner/tiny"
PAGE_SIZE = 3


def is_lfs(name: str) -> bool:
    return name.endswith((".gguf", ".safetensors"))


def blob_id(name: str, data: bytes) -> str:
    if is_lfs(name):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


@dataclass
class Request:
    path: str
    file: str | None  # if it asks for one
    range: str | None
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    server: "Hub"

    def log_message(self, *args: object) -> None:
        pass

    def reply(self, code: int, body: bytes = b"", headers: dict[str, Any] | None = None) -> None:
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def send_file(self, data: bytes, limit: int | None = None) -> None:
        """Honours Range, and hangs up after `limit` bytes."""
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        headers: dict[str, Any] = {"Content-Length": len(data) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self.reply(206 if start else 200, data[start:][:limit], headers)

    def send_page(self, start: int) -> None:
        hub = self.server
        entries = [hub.entry(name) | hub.overrides.get(name, {}) for name in hub.files]
        link = f'<{hub.url}{urlsplit(self.path).path}?recursive=true&cursor={start + PAGE_SIZE}>; rel="next"'
        page = entries[start : start + PAGE_SIZE]
        self.reply(200, json.dumps(page).encode(), {"Link": link} if start + PAGE_SIZE < len(entries) else {})

    def wanted(self) -> tuple[str, str | None]:
        """The path, and the name of the file if it asks for one."""
        path, files = unquote(urlsplit(self.path).path), f"/{self.server.repo}/resolve/{self.server.commit}/"
        return path, path.removeprefix(files) if path.startswith(files) else None

    def answer(self) -> None:
        """As a sound hub does."""
        hub, (path, name) = self.server, self.wanted()
        if name in hub.files:
            self.send_file(hub.files[name])
        elif path == f"/api/models/{hub.repo}/revision/main":
            self.reply(200, json.dumps({"id": hub.repo, "sha": hub.commit}).encode())
        elif path == f"/api/models/{hub.repo}/tree/{hub.commit}":
            self.send_page(int(parse_qs(urlsplit(self.path).query).get("cursor", ["0"])[0]))
        else:
            self.reply(404)

    def do_GET(self) -> None:
        hub, (path, name) = self.server, self.wanted()
        hub.requests.append(Request(path, name, self.headers["Range"], self.headers["Authorization"]))
        faults = hub.file_faults if name else hub.api_faults
        with contextlib.suppress(ConnectionError):
            (faults.pop(0) if faults else Handler.answer)(self)


class Hub(ThreadingHTTPServer):
    """Serves `files` as `repo`. Each fault answers one request in place of the hub."""

    def __init__(
        self, tls: ssl.SSLContext | None = None, address: tuple[str, int] = ("127.0.0.1", 0)
    ) -> None:
        super().__init__(address, Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address[0]}:{self.server_port}"
        self.repo = REPO
        self.files: dict[str, bytes] = {}
        self.overrides: dict[str, dict[str, Any]] = {}  # of a file's entry in the listing
        self.api_faults: list[Callable[[Handler], object]] = []
        self.file_faults: list[Callable[[Handler], object]] = []
        self.requests: list[Request] = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()

    @property
    def commit(self) -> str:
        return hashlib.sha1(b"".join(name.encode() + data for name, data in self.files.items())).hexdigest()

    def entry(self, name: str) -> dict[str, Any]:
        size, oid = len(self.files[name]), blob_id(name, self.files[name])
        checksums = {"oid": "0" * 40, "lfs": {"oid": oid, "size": size}} if is_lfs(name) else {"oid": oid}
        return {"type": "file", "path": name, "size": size} | checksums

    def downloads(self) -> list[Request]:
        return [request for request in self.requests if request.file]


class HubAndCache(Hub):
    """Also runs weft against itself, with `home` as HF_HOME. Keyword arguments are further variables."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self.cache = home / "hub"
        self.env: dict[str, object] = {"HF_ENDPOINT": self.url + "/", "HF_HOME": home}

    def pull(self, tag: str = "", **settings: object) -> Path:
        return Path(harness.run("pull", REPO + tag, env=self.env | settings).stdout.removesuffix("\n"))

    def refusal(self, tag: str = "", **settings: object) -> str:
        message = harness.refusal("pull", REPO + tag, env=self.env | settings)
        assert message.count("\n") == 1
        return message
