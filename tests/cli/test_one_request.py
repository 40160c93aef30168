"""One request gives one prompt, one reply and one refusal, through the command, the server, C and Python."""

import functools
import json
import re

import pytest

import agent_model
import front_ends
import gguf_file
import harness
import scripted_model
import talker
from agent_model import chat_call, chat_tool, says
from front_ends import Command, Library, Python, Refused, Server
from talker import asking

ALL = (Command, Server, Library, Python)
WHOLE = (Server, Library, Python)  # they take any field, where `weft chat` has only its flags

# Each behaves as the published template of its name does in the point that is tested.
TEMPLATES = {
    "tools": talker.TEMPLATE,
    "chatml": scripted_model.CHATML,
    "qwen3": talker.TEMPLATE.replace(
        "assistant\n{% endif %}",
        "assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}",
    ),
    "gemma2": "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
    + scripted_model.CHATML,
}
TIDE = chat_tool({key: agent_model.TIDE[key] for key in ("name", "description", "parameters")})
HELLO, NO_THOUGHT = "Hello there, friend.", "<think>\n\n</think>\n\n"
BREST, CORK = (["tide", f'{{"port":"{port}"}}'] for port in ("Brest", "Cork"))
CITY = '{"name":"Brest","people":139000}'


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """scripted("qwen3"): the model of talker.py with that template."""
    folder = tmp_path_factory.mktemp("scripted")
    model = gguf_file.read(talker.write(folder))

    @functools.cache
    def with_template(name):
        model.metadata["tokenizer.chat_template"] = gguf_file.Value(gguf_file.STRING, TEMPLATES[name])
        return model.write(folder / f"{name}.gguf")

    return with_template


@pytest.fixture(scope="module")
def front():
    with front_ends.opening() as opened:
        yield opened


def through(kinds, cases):
    """Parameters for each case in each front end. A case that starts with a tuple names its own."""
    return [
        pytest.param(kind, *rest, id=f"{name}-{kind.__name__}")
        for name, case in cases.items()
        for own, *rest in [case if isinstance(case[0], tuple) else (kinds, *case)]
        for kind in own
    ]


def turns(*pairs, opening=""):
    shown = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in pairs)
    return f"{shown}<|im_start|>assistant\n{opening}"


def city(people):
    properties = {"name": {"type": "string"}, "people": {"type": "integer", **people}}
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def raw(content='"Hi"', more=""):
    return f'{{"messages": [{{"role": "user", "content": {content}}}]{more}}}'


# Prompts

SYSTEM = {"messages": [says("system", "Be brief."), says("user", "Hi")]}
RESULT = {
    "messages": [
        says("user", "Brest?"),
        says("assistant", None, tool_calls=[chat_call("call_1", *BREST)]),
        says("tool", "06:12", tool_call_id="call_1"),
    ],
    "tools": [TIDE],
}
CALL = '<tool_call>\n{"name": "tide", "arguments": {"port": "Brest"}}\n</tool_call>'
SHOWN_TOOL = ("system", json.dumps(TIDE) + "\n")
PROMPTS = {
    "system": ("tools", SYSTEM, turns(("system", "Be brief."), ("user", "Hi"))),
    "system-refused-by-the-template": ("gemma2", SYSTEM, turns(("user", "Be brief.\n\nHi"))),
    "effort-none": (
        "qwen3",
        asking("Hi", reasoning_effort="none"),
        turns(("user", "Hi"), opening=NO_THOUGHT),
    ),
    "effort-high": ("qwen3", asking("Hi", reasoning_effort="high"), turns(("user", "Hi"))),
    "template-variable": (
        "qwen3",
        asking("Hi", chat_template_kwargs={"enable_thinking": False}),
        turns(("user", "Hi"), opening=NO_THOUGHT),
    ),
    "tools": ("tools", asking("Hi", tools=[TIDE]), turns(SHOWN_TOOL, ("user", "Hi"))),
    "result": (
        "tools",
        RESULT,
        turns(SHOWN_TOOL, ("user", "Brest?"), ("assistant", CALL), ("tool", "06:12")),
    ),
    "parts": ("tools", {"messages": [says("user", [{"type": "text", "text": "Hi"}])]}, turns(("user", "Hi"))),
    "continued": (
        "tools",
        {"messages": [says("user", "Hi"), says("assistant", "Well")]},
        turns(("user", "Hi"), opening="Well"),
    ),
    "bound-of-64-bits": (
        "tools",
        asking("Hi", json_schema=city({"maximum": 2**64 - 1}), max_tokens=1),
        turns(("user", "Hi")),
    ),
    "byte-order-mark": ((Command, Server, Library), "tools", "\ufeff" + raw(), turns(("user", "Hi"))),
    "surrogate-pair": ("tools", raw(r'"\ud83e\udd89"'), turns(("user", "🦉"))),
    "lone-surrogate": ((Command, Server, Library), "tools", raw(r'"a\ud83e"'), turns(("user", "a\ufffd"))),
    "zero-byte": ("tools", raw(r'"a\u0000b"'), turns(("user", "a\0b"))),
    "nulls": ("tools", raw(more=', "tools": null, "stop": null, "top_k": null'), turns(("user", "Hi"))),
    "repeated-key": ("tools", raw('"No", "content": "Hi"'), turns(("user", "Hi"))),
}


def count_tokens(model, text):
    return len(json.loads(harness.run("tokenize", "-m", model, "--stdin", "--ids", stdin=text).stdout))


@pytest.mark.parametrize(("kind", "template", "fields", "expected"), through(ALL, PROMPTS))
def test_prompt(front, scripted, kind, template, fields, expected):
    model = scripted(template)
    assert front(kind, model).prompt(fields) == expected
    if kind is not Command:
        assert front(kind, model).reply(fields)["n_prompt"] == count_tokens(model, expected)


@pytest.mark.parametrize("kind", ALL)
def test_tools_are_written_into_a_template_without_them(front, scripted, kind):
    model, fields = scripted("chatml"), asking("Hi", tools=[talker.TIDE])  # it has no description
    prompt = front(Server, model).prompt(fields)
    assert re.fullmatch(turns(("system", ".*tide.*port.*"), ("user", "Hi")).replace("|", r"\|"), prompt, re.S)
    assert front(kind, model).prompt(fields) == prompt


# Replies that the model's script decides


def reply(text="", reasoning="", calls=(), finish="stop"):
    return {"text": text, "reasoning": reasoning, "calls": list(calls), "finish": finish}


def calling(*calls):
    return reply(calls=calls, finish="tool_calls")


REPLIES = {
    "plain": ("tools", asking("Hi"), reply(HELLO)),
    "prompt": ("tools", {"prompt": "BEES"}, reply(" Beehive Bee: buzz")),
    "system-refused-by-the-template": (
        "gemma2",
        {"messages": [says("system", "OWL"), says("user", "Hi")]},
        reply("🦉"),
    ),
    "length": ("tools", asking("Hi", max_tokens=2), reply("Hello there,", finish="length")),
    "stop-over-tokens": ("tools", {"prompt": "BEES", "stop": [" Bee:"]}, reply(" Beehive")),
    "first-stop": ("tools", asking("Hi", stop=["friend", "re,"]), reply("Hello the")),
    "stop-undecided": ("tools", {"prompt": "UNDECIDED", "stop": [" Bee:"]}, reply(" Beehive Be")),
    "not-utf-8": ("tools", asking("GARBLED"), reply("a\ufffdb\ufffd")),
    "reasoning": ("qwen3", asking("THINK"), reply("Forty-two", "Let me see")),
    "stop-spares-reasoning": ("qwen3", asking("THINK", stop=["me", "-"]), reply("Forty", "Let me see")),
    "call": (WHOLE, "tools", asking("Brest?", tools=[TIDE]), calling(BREST)),
    "call-by-a-template-without-tools": (WHOLE, "chatml", asking("Brest?", tools=[TIDE]), calling(BREST)),
    "two-calls": (WHOLE, "tools", asking("BOTH", tools=[TIDE]), calling(BREST, CORK)),
    "one-call-only": (
        WHOLE,
        "tools",
        asking("BOTH", tools=[TIDE], parallel_tool_calls=False),
        calling(BREST),
    ),
    "result": (WHOLE, "tools", RESULT, reply("High tide is soon after six.")),
    "schema": ("tools", asking("CITY", json_schema=city({})), reply(CITY)),
    "schema-bound-of-64-bits": (
        "tools",
        asking("CITY", json_schema=city({"maximum": 2**64 - 1})),
        reply(CITY),
    ),
    "schema-against-the-script": ("tools", asking("Hi", json_schema={"const": "no"}), reply('"no"')),
    "response-format": (
        WHOLE,
        "tools",
        asking("Hi", response_format={"type": "json_schema", "json_schema": {"schema": {"const": "no"}}}),
        reply('"no"'),
    ),
    "grammar": ("tools", {"prompt": "Hi", "grammar": 'root ::= "yes"'}, reply("yes")),
}


@pytest.mark.parametrize(("kind", "template", "fields", "expected"), through(ALL, REPLIES))
def test_scripted_reply(front, scripted, kind, template, fields, expected):
    got = front(kind, scripted(template)).reply(fields | {"temperature": 0})
    got.pop("n_prompt", None)
    assert got == {key: expected[key] for key in got}


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("limit", [{"reasoning_effort": "none"}, {"reasoning_budget_tokens": 2}], ids=str)
def test_reasoning_is_cut_short(front, scripted, kind, limit):
    fields = asking("THINK", temperature=0, **limit)
    expected, got = (front(each, scripted("qwen3")).reply(fields) for each in (Server, kind))
    assert expected["reasoning"] == ("" if "reasoning_effort" in limit else "Let")
    assert got == {key: expected[key] for key in got}


# Sampling

# Every step is on, and the biases cause repeats, so that each option has an effect.
SAMPLED = {
    "prompt": "The loom and the mill and the loom and the mill and the",
    "max_tokens": 32,
    "seed": 5,
    "temperature": 1.2,
    "repeat_penalty": 1.1,
    "dry_multiplier": 0.8,
    "dry_allowed_length": 1,
    "logit_bias": {"280": 7, "290": 7},
}
LLAMA = harness.FIXTURES / "tiny-llama"


def outcome(opened, fields):
    try:
        return opened.reply(fields)["text"]
    except Refused:
        return None


def values_to_try(option):
    """Some within its range, its bounds, and what lies beyond those."""
    values = [1, 3, 2.5] if option["is_whole"] else [0.3, 0.9, 4]
    for bound, step in ((option["min"], -1), (option["max"], 1)):
        if bound is not None and abs(bound) < 2**53:
            values += [int(bound), int(bound) + step]
    return [*values, "many"]


@pytest.mark.parametrize("kind", (Command, Server, Python))
def test_every_sampling_option(front, kind):
    options = front_ends.sampling_options()
    assert {"temperature", "top_k", "top_p"} <= {option["name"] for option in options}
    for option in options:
        name, values = option["name"], values_to_try(option)
        expected, got = (
            {value: outcome(front(each, LLAMA), SAMPLED | {name: value}) for value in values}
            for each in (Library, kind)
        )
        assert got == expected, name
        assert expected["many"] is None, name
        assert len(set(expected.values()) - {None}) > 1, f"{name} has no effect"
        others = {key: value for key, value in SAMPLED.items() if key != name}
        for alias in option["aliases"] if kind is not Command else ():
            assert outcome(front(kind, LLAMA), others | {alias: values[1]}) == expected[values[1]], alias


OTHER_OPTIONS = {
    "seed": ({"seed": 6},),
    "seed-of-63-bits": ({"seed": 2**63 - 1},),
    "seed-of-64-bits": ({"seed": str(2**64 - 2)},),
    "logit-bias": ({"logit_bias": {"300": 9, "301": -2.5}},),
}


@pytest.mark.parametrize(("kind", "more"), through((Command, Library, Python), OTHER_OPTIONS))
def test_other_sampling(front, kind, more):
    expected = front(Server, LLAMA).reply(SAMPLED | more)["text"]
    assert expected != front(Server, LLAMA).reply(SAMPLED)["text"]
    assert front(kind, LLAMA).reply(SAMPLED | more)["text"] == expected


@pytest.mark.parametrize("kind", (Command, Library, Python))
def test_the_defaults_are_the_same(front, kind):
    fields = {"prompt": "The loom", "max_tokens": 64, "seed": 1}
    assert front(kind, LLAMA).reply(fields)["text"] == front(Server, LLAMA).reply(fields)["text"]


# Refusals

TEXT_ONLY = (Command, Server, Library)  # Python's arguments are never bad JSON
BAD_CHATS: dict[str, tuple[object, ...]] = {
    "role": ({"messages": [{"role": 7, "content": "Hi"}]}, r"messages\[0\]\.role: "),
    "content": ({"messages": [says("user", 7)]}, r"messages\[0\]\.content: "),
    "misspelt-content": ({"messages": [{"role": "user", "contents": "Hi"}]}, r"messages\[0\]\.content"),
    "no-content": ({"messages": [{"role": "user"}]}, r"messages\[0\]\.content: "),
    "no-messages": (TEXT_ONLY, {"messages": []}, "messages: "),  # in Python, a batch of no chats
    "tool": (asking("Hi", tools=[{"type": "function", "function": {}}]), r"tools\[0\]\.function\.name: "),
    "tool-choice": (asking("Hi", tools=[TIDE], tool_choice="always"), "tool_choice: "),
    "effort": (asking("Hi", reasoning_effort=3), "reasoning_effort: "),
    "variables": (asking("Hi", chat_template_kwargs=[]), "chat_template_kwargs: "),
    "cut-off": (TEXT_ONLY, raw()[:-3], "not JSON"),
    "trailing-comma": (TEXT_ONLY, raw(more=","), "not JSON"),
    "deep": (TEXT_ONLY, raw("[" * 200 + "]" * 200), "nested more than"),
}


def refusal(send, fields):
    with pytest.raises(Refused) as refused:
        send(fields)
    return str(refused.value).replace("request's body", "request")


@pytest.mark.parametrize(("kind", "fields", "cause"), through(ALL, BAD_CHATS))
def test_refusal_of_a_chat(front, scripted, kind, fields, cause):
    expected, opened = refusal(front(Server, scripted("tools")).reply, fields), front(kind, scripted("tools"))
    assert re.search(cause, expected)
    if kind is Command:
        assert refusal(opened.prompt, fields) == f"weft: error: {expected}\n"
    else:
        assert refusal(opened.prompt, fields) == refusal(opened.reply, fields) == expected


# The command names its flag where the others name the field, so each case has the words that all share.
BAD_OPTIONS = {
    "range": (asking("Hi", top_p=1.5), "top_p", "1.5"),
    "type": (asking("Hi", temperature="warm"), "temperature", "a number"),
    "stop": (WHOLE, asking("Hi", stop=["a", 1]), "stop[1]", "a string"),
    "token": (asking("Hi", logit_bias={"99999": 1}), "logit_bias", "99999, outside the vocabulary"),
    "schema": (asking("Hi", json_schema={"type": "text"}), "json_schema", "'text' is not a type"),
    "grammar": (asking("Hi", grammar="root ::= missing"), "grammar", "rule 'missing' is not defined"),
    "endless": (asking("Hi", json_schema={}, ignore_eos=True), "ignore_eos", "would keep a grammar"),
}


@pytest.mark.parametrize(("kind", "fields", "field", "cause"), through(ALL, BAD_OPTIONS))
def test_refusal_of_an_option(front, scripted, kind, fields, field, cause):
    expected, got = (refusal(front(each, scripted("tools")).reply, fields) for each in (Server, kind))
    assert expected.startswith(field) and cause in got
    assert kind is Command or got == expected


@pytest.mark.parametrize("kind", ALL)
def test_refusal_of_a_long_prompt(front, kind):
    assert re.search(
        "context.*512|512.*context", refusal(front(kind, LLAMA).reply, {"prompt": "loom " * 600})
    )
