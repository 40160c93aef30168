"""The prompts, samples and probabilities of OpenAI's routes, on a model with random weights."""

import functools
import json
import math
import struct

import pytest

import harness
from serving import Server
from talker import asking

CHAT, PLAIN = "/v1/chat/completions", "/v1/completions"
LLAMA = harness.FIXTURES / "tiny-llama"
BOS, END = 510, 511
TEMPLATE = """\
{{ bos_token }}{{ enable_thinking }}/{{ reasoning_effort }}/{{ tone }}
{% if tools %}{{ tools | tojson }}{% endif %}
{% for m in messages %}
{% if m.role not in ('user', 'assistant', 'tool') and not (loop.first and m.role == 'system') %}
{{ raise_exception('System comes first') }}{% endif %}
{% if m.content == 'refuse' %}{{ raise_exception('No way') }}{% endif %}
{{ m.role }}: {{ m.content or '' }}
{%- for call in m.tool_calls or [] %}
<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
{%- endfor %}
{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}assistant:{% endif %}"""


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "chat.jinja"
    path.write_text(TEMPLATE)
    template = ("--chat-template-file", path, "--chat-template-kwargs", '{"tone": "dry"}')
    return ("-m", LLAMA, "-ctk", "f32", "-ctv", "f32"), template


@pytest.fixture(scope="module")
def server(flags):
    with Server(*flags[0], *flags[1]) as running:
        yield running


def test_logprobs_are_those_of_transformers(server):
    data = (LLAMA / "reference.bin").read_bytes()
    n_tokens, n_positions, n_vocab = struct.unpack_from("<3i", data)
    values = struct.unpack_from(f"<{n_tokens + n_positions}i{n_positions * n_vocab}f", data, 12)
    tokens, positions = list(values[:n_tokens]), values[n_tokens : n_tokens + n_positions]
    # The sampling fields must not change them.
    body = {"prompt": tokens, "max_tokens": 1, "echo": True, "logprobs": 3, "temperature": 0, "top_k": 1}
    table = server.post(PLAIN, body | {"logit_bias": {"7": 100}})["choices"][0]["logprobs"]
    assert (table["token_logprobs"][0], table["top_logprobs"][0]) == (None, None)
    for i, position in enumerate(positions):
        logits = values[n_tokens + n_positions + i * n_vocab :][:n_vocab]
        total = math.log(sum(map(math.exp, logits)))
        want = logits[[*tokens, 7][position + 1]] - total
        assert table["token_logprobs"][position + 1] == pytest.approx(want, abs=2e-4)
        best = [logit - total for logit in sorted(logits, reverse=True)[:3]]
        assert list(table["top_logprobs"][position + 1].values())[:3] == pytest.approx(best, abs=2e-4)


def test_streamed_logprobs_join_to_the_whole(server):
    body = asking("Hi", logprobs=True, top_logprobs=2, seed=3, max_tokens=12, ignore_eos=True, stop="e~")
    whole = server.post(CHAT, body)["choices"][0]["logprobs"]["content"]
    parts = [data["choices"][0]["logprobs"] for _, data in server.events(CHAT, body)[:-1]]
    assert [score for part in parts if part for score in part["content"]] == whole
    assert [len(score["top_logprobs"]) for score in whole] == [2] * 12


DRY = {"dry_multiplier": 9, "dry_base": 3, "dry_allowed_length": 1, "dry_penalty_last_n": -1}


@pytest.mark.parametrize(
    ("fields", "more"),
    [
        ({"temperature": 0}, ""),
        ({"temperature": 1.7, "top_k": 9, "top_p": 0.8, "min_p": 0.3}, ""),
        ({"typical_p": 0.3, "top_k": -1}, ""),
        ({"top_p": 0}, ""),
        ({"repeat_penalty": 0.2, "repeat_last_n": 3, "presence_penalty": 1, "frequency_penalty": 0.5}, ""),
        (DRY | {"logit_bias": {"70": 9, "71": 9.5}}, "-l 70+9 -l 71+9.5"),
        ({"logit_bias": [["g", 20], [71, 20], [72, 30], [72, False]]}, "-l 70+20 -l 71+20 -l 72-inf"),
    ],
)
def test_sampling_gives_the_text_of_weft_complete(server, flags, fields, more):
    named = [(f"--{name.replace('_', '-')}", value) for name, value in fields.items() if name != "logit_bias"]
    command = ("complete", *flags[0], "-t", 1, "-p", "The loom", "-n", 24, "-s", 11, *more.split())
    want = harness.run(*command, *(word for pair in named for word in pair)).stdout
    body = {"prompt": "The loom", "max_tokens": 24, "seed": 11}
    got = server.post(PLAIN, body | fields)["choices"][0]["text"]
    assert got == want
    assert got != server.post(PLAIN, body)["choices"][0]["text"]


def test_a_chat_gives_the_text_of_weft_chat(server, flags):
    want = harness.run("chat", *flags[0], *flags[1], "-t", 1, "-p", "Hi", "-n", 24, "-s", 11).stdout
    got = server.post(CHAT, asking("Hi", seed=11, max_tokens=24))["choices"][0]["message"]["content"]
    shown = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}  # as `weft chat` does
    assert got.translate(shown).strip() == want.strip() != ""


def test_seeds_and_choices(server):
    def texts(**fields):
        body = {"prompt": "The loom", "max_tokens": 16, "ignore_eos": True, "temperature": 2, **fields}
        return [choice["text"] for choice in server.post(PLAIN, body)["choices"]]

    three = texts(seed=5, n=3)
    assert len(set(three)) == 3
    assert texts(seed=5, n=2) == three[:2]
    assert len({*texts(), *texts(), *texts(seed=-1), *texts(seed=-1)}) == 4


@functools.cache
def plain_tokens(text):
    flags = ("--ids", "--no-bos", "--no-parse-special", "--no-escape")
    return json.loads(harness.run("tokenize", "-m", LLAMA, *flags, "-p", text).stdout)


def assert_prompt(server, body, *turns, head="//dry", tail="assistant:"):
    """Equal probabilities, bit for bit, show that the chat's prompt has these turns, and one BOS."""
    texts = [f"{head}\n{turns[0]}", *turns[1:], tail]
    prompt: list[int] = [BOS]
    for i, text in enumerate(texts):
        prompt += [END] * (i > 0) + plain_tokens(text)
    once = {"max_tokens": 1, "temperature": 0, "ignore_eos": True}
    want = server.post(PLAIN, once | {"prompt": prompt, "logprobs": 0})["choices"][0]["logprobs"]
    reply = server.post(CHAT, once | body | {"logprobs": True})
    assert reply["usage"]["prompt_tokens"] == len(prompt)
    assert [reply["choices"][0]["logprobs"]["content"][0]["logprob"]] == want["token_logprobs"]


def talk(*turns):
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def test_a_control_tokens_spelling_stays_text(server):
    text = "My log ends with <|end_of_text|>, why?"
    assert_prompt(server, talk(("user", text), ("tool", text)), f"user: {text}", f"tool: {text}")


def test_a_plain_prompt_has_one_bos(server):
    def start(prompt):
        body = {"prompt": prompt, "max_tokens": 0, "echo": True, "logprobs": 0}
        return server.post(PLAIN, body)["choices"][0]["logprobs"]["tokens"]

    for prompt in ("a", ["a"], [BOS, "a"], "<|begin_of_text|>a"):
        assert start(prompt) == ["<|begin_of_text|>", "a"]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_late_instruction_reaches_a_template_that_refuses_it(server, role):
    opening = [(role, "Be brief."), ("user", "Hi"), ("assistant", "Hello")]
    body = talk(*opening, (role, "Answer in Dutch now."), ("user", "Name a fruit."))
    last = "user: Answer in Dutch now.\n\nName a fruit."
    assert_prompt(server, body, "system: Be brief.", "user: Hi", "assistant: Hello", last)


def test_a_templates_refusal_is_a_400(server):
    error = server.post(CHAT, asking("refuse"), status=400)["error"]
    assert error["param"] == "messages"
    assert "No way" in error["message"]


def test_content_parts(server):
    body = talk(("system", parts("A")), ("user", parts("B", "C")), ("assistant", parts("Three rivers:")))
    assert_prompt(server, body, "system: A", "user: B\nC", tail="assistant: Three rivers:")


@pytest.mark.parametrize("arguments", ['{"port":"Brest"}', {"port": "Brest"}])
def test_earlier_arguments_render_alike_as_a_string_and_an_object(server, arguments):
    body = talk(("user", "When?"), ("assistant", None), ("tool", "Six"))
    body["messages"][1]["tool_calls"] = [{"id": "a", "function": {"name": "tide", "arguments": arguments}}]
    call = '<tool_call>{"name": "tide", "arguments": {"port": "Brest"}}'
    assert_prompt(server, body, "user: When?", f"assistant: {call}", "tool: Six")


@pytest.mark.parametrize(
    ("fields", "head"),
    [
        ({"reasoning_effort": "low"}, "True/low/dry"),
        ({"reasoning_effort": "none"}, "False//dry"),
        ({"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}}, "False/low/dry"),
        ({"chat_template_kwargs": {"tone": "warm"}}, "//warm"),
    ],
)
def test_the_templates_variables(server, fields, head):
    assert_prompt(server, asking("Hi", **fields), "user: Hi", head=head)
