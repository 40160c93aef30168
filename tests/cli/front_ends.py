"""The four ways to send weft a request, behind one interface.

Each takes the fields of a request, or their JSON text. `reply` gives a dict of as much as that front end
shows of the reply, and `prompt` gives a chat's prompt. Both raise Refused.
"""

import contextlib
import functools
import importlib
import json
import subprocess

import pytest

import harness
import serving

DRIVER = harness.BINARY.parent / "tests" / "bin" / "request_driver"
PACKAGES = harness.BINARY.parent / "python"


class Refused(Exception):
    pass


def as_text(request):
    return request if isinstance(request, str) else json.dumps(request)


class Command:
    """`weft template` reads a request whole. `weft chat` and `weft complete` take it as flags."""

    FLAGS = {"max_tokens": "-n", "reasoning_budget_tokens": "--reasoning-budget", "prompt": "-p"}

    def __init__(self, model, stack):
        self.model = model

    def _run(self, command, *flags, stdin=""):
        result = harness.run(command, "-m", self.model, *flags, stdin=stdin, status=None)
        if result.returncode:
            raise Refused(result.stderr)
        return result.stdout

    def _flags(self, name, value):
        flag = self.FLAGS.get(name, "--" + name.replace("_", "-"))
        if name == "messages":
            return [
                word for m in value for word in ({"system": "-sys", "user": "-p"}[m["role"]], m["content"])
            ]
        if name == "stop":
            return [word for stop in value for word in (flag, stop)]
        if name == "logit_bias":
            return [word for token, bias in value.items() for word in (flag, f"{token}{bias:+}")]
        if name == "reasoning_effort":
            return ["--reasoning-budget", {"none": 0}[value]]
        return [flag] if value is True else [flag, as_text(value)]

    def prompt(self, request):
        return self._run("template", "--stdin", stdin=as_text(request))

    def reply(self, request):
        flags = [word for field in request.items() for word in self._flags(*field)]
        if "prompt" in request:
            return {"text": self._run("complete", "-t", 1, *flags)}
        return {"text": self._run("chat", "-t", 1, *flags).removesuffix("\n")}


class Server:
    def __init__(self, model, stack):
        self.server = stack.enter_context(serving.Server("-m", model))

    def _post(self, path, request):
        response = self.server.request("POST", path, as_text(request).encode())
        if response.status == 400:
            raise Refused(response.json["error"]["message"])
        assert response.status == 200, response.text
        return response.json

    def prompt(self, request):
        return self._post("/apply-template", request)["prompt"]

    def reply(self, request):
        is_plain = isinstance(request, dict) and "prompt" in request
        body = self._post("/v1/completions" if is_plain else "/v1/chat/completions", request)
        choice = body["choices"][0]
        message = choice.get("message", {"content": choice.get("text")})
        return {
            "text": message["content"] or "",
            "reasoning": message.get("reasoning_content", ""),
            "calls": [
                [c["function"]["name"], c["function"]["arguments"]] for c in message.get("tool_calls", [])
            ],
            "finish": choice["finish_reason"],
            "n_prompt": body["usage"]["prompt_tokens"],
        }


def driver(*args):
    if not DRIVER.exists():
        pytest.skip("request_driver is built with the tests")
    return [*harness.EMULATOR, DRIVER, *args]


def sampling_options():
    return [json.loads(line) for line in subprocess.check_output(driver(), text=True).splitlines()]


class Library:
    FINISHES = {1: "stop", 2: "stop", 3: "length", 4: "tool_calls"}

    def __init__(self, model, stack):
        pipe, env = subprocess.PIPE, harness.environment()
        self.process = subprocess.Popen(driver(model), stdin=pipe, stdout=pipe, encoding="utf-8", env=env)
        stack.callback(self._close)

    def _close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def _send(self, request, part):
        print(as_text(request), file=self.process.stdin, flush=True)
        assert self.process.stdout
        result = json.loads(self.process.stdout.readline())[part]
        if "refusal" in result:
            raise Refused(result["refusal"])
        return result

    def prompt(self, request):
        return self._send(request, "prompt")["text"]

    def reply(self, request):
        result = self._send(request, "reply")
        return result | {"finish": self.FINISHES[result["finish"]]}


def python_package():
    if harness.EMULATOR or harness.is_sanitized() or not (PACKAGES / "weft").exists():
        pytest.skip("this build has no package that this Python can load")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PACKAGES)
        return importlib.import_module("weft")


class Python:
    def __init__(self, model, stack):
        self.weft = python_package()
        self.model = stack.enter_context(self.weft.Model(model, threads=1))

    def _call(self, method, first, fields):
        try:
            return method(fields.pop(first), **fields)
        except (TypeError, ValueError, self.weft.Error) as error:
            raise Refused(str(error)) from error

    def prompt(self, request):
        return self._call(self.model.chat_prompt, "messages", json.loads(as_text(request))).text

    def reply(self, request):
        fields = json.loads(as_text(request))
        method, first = (
            (self.model.generate, "prompt") if "prompt" in fields else (self.model.chat, "messages")
        )
        result = self._call(method, first, fields)
        return {
            "text": result.text,
            "reasoning": result.reasoning,
            "calls": [[call.name, call.arguments_json] for call in result.tool_calls],
            "finish": result.finish_reason,
            "n_prompt": result.prompt_tokens,
        }


@contextlib.contextmanager
def opening():
    """Gives open(kind, model), which opens each pair once."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind, model: kind(model, stack))
