"""Keeps the clients to the local weft. pyproject.toml puts tests/cli on the path, for its harness."""

import os
import sys
from typing import Any

from conftest import tiny_folder, tiny_gguf  # noqa: F401 (the fixtures of tests/cli)

# Before any client is imported: none of the caller's keys, endpoints or proxies, and no telemetry.
for name in list(os.environ):
    is_setting = name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGCHAIN_", "LANGSMITH_", "OTEL_"))
    if is_setting or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if os.fsdecode(host or "localhost") not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(f"a client tried to reach {host}")


sys.addaudithook(refuse_other_hosts)
