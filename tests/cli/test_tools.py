"""Tool calls over HTTP, with a model that says what the test scripts."""

import json

import pytest

import scripted_model
from agent_model import assert_same_prompt
from call_syntaxes import CONTROL, TEMPLATES, WORDS, offered, tool
from serving import Server

CHAT = "/v1/chat/completions"
TIDE = tool("tide", ("port",), port={"type": "string"})
TOOLS = offered(TIDE, tool("moon"))


def call_of(port):
    return [
        "<tool_call>",
        '\n{"name": "tide", "arguments": {"port": "',
        *port.split("-"),
        '"}}\n',
        "</tool_call>",
    ]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = scripted_model.write(
        tmp_path_factory.mktemp("tools") / "hermes.gguf",
        ["Let me look.", "\n", *call_of("Br-est")],
        {
            "TWICE": [
                *call_of("Sein")[:-1],
                "</tool_call>\n<tool_call>",
                '{"name":"moon","arguments":{}}</tool_call>',
            ],
            "PONDER": ["<think>", "One", " two", " three", "</think>", "Done."],
            "DATA": ['{"a": "', "b", "c", '"}'],
            "RAMBLE": [*call_of("Sein"), "\n\n", "It is", " at noon."],
            "LINES": ["<think>", "One", "\n\n", "two", "</think>", "\n\n", "Three", "\n", "\n", "four"],
            "EAGER": ["<think>", "Hm.", *call_of("Sein")],
            "CHATTER": "Hello.",
            "NOON": "At noon.",
        },
        template=TEMPLATES["hermes"],
        words=WORDS,
    )
    with Server("-m", model, "-c", 4096) as running:
        yield running


def request(text="When?", **fields):
    return {"messages": [{"role": "user", "content": text}], "tools": TOOLS, "max_tokens": 200} | fields


def choice(server, *text, **fields):
    return server.post(CHAT, request(*text, **fields))["choices"][0]


def calls_in(chosen):
    functions = [call["function"] for call in chosen["message"].get("tool_calls", [])]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def test_a_call_has_its_arguments_as_a_string_streamed_or_not(server):
    chosen = choice(server)
    assert (chosen["finish_reason"], chosen["message"]["content"]) == ("tool_calls", "Let me look.")
    assert chosen["message"]["tool_calls"][0]["function"] == {
        "name": "tide",
        "arguments": '{"port": "Brest"}',
    }
    deltas = [data["choices"][0]["delta"] for _, data in server.events(CHAT, request())[:-1]]
    assert "".join(delta.get("content") or "" for delta in deltas) == "Let me look."
    first, *rest = (call["function"] for delta in deltas for call in delta.get("tool_calls", []))
    assert first["name"] == "tide"
    assert [piece["arguments"] for piece in rest] == ['{"port": "', "Br", "est", '"}']


def test_a_call_comes_back_as_a_string_or_an_object_alike(server):
    turn = choice(server)["message"]
    result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "NOON"}
    body = request()
    body["messages"] += [turn, result]
    as_string = server.post(CHAT, body)
    turn["tool_calls"][0]["function"]["arguments"] = {"port": "Brest"}
    as_object = server.post(CHAT, body)
    assert as_string["choices"][0]["message"]["content"] == "At noon."
    assert as_string["choices"][0]["finish_reason"] == "stop"
    assert as_string["usage"]["prompt_tokens"] == as_object["usage"]["prompt_tokens"]


def test_calls_are_parallel_unless_that_is_turned_off(server):
    sein = ("tide", {"port": "Sein"})
    assert calls_in(choice(server, "TWICE")) == [sein, ("moon", {})]
    assert calls_in(choice(server, "TWICE", parallel_tool_calls=False, temperature=0)) == [sein]


def test_a_model_that_goes_on_after_its_call_is_stopped(server):
    answer = server.post(CHAT, request("RAMBLE", logprobs=True))["choices"][0]
    assert answer["logprobs"]["content"][-1]["token"] == "It is"
    assert (answer["message"]["content"], calls_in(answer)) == (None, [("tide", {"port": "Sein"})])


@pytest.mark.parametrize("budget", [-1, 3])
def test_a_call_in_reasoning_that_is_never_closed_is_a_call(server, budget):
    chosen = choice(server, "EAGER", reasoning_budget_tokens=budget)
    assert (chosen["finish_reason"], chosen["message"]["reasoning_content"][:3]) == ("tool_calls", "Hm.")
    assert "</think>" not in chosen["message"]["reasoning_content"]
    assert calls_in(chosen) == [("tide", {"port": "Sein"})]


@pytest.mark.parametrize("tools", [TOOLS, []])
def test_a_stop_string_applies_to_the_answer(server, tools):
    message = choice(server, "LINES", tools=tools, stop=["\n\n"])["message"]
    assert (message["reasoning_content"], message["content"]) == ("One\n\ntwo", "Three")


def test_a_stop_string_does_not_cut_a_call(server):
    chosen = choice(server, stop=["\n", "Brest", "}", "look.!"])
    assert (chosen["finish_reason"], chosen["message"]["content"]) == ("tool_calls", "Let me look.")
    assert calls_in(chosen) == [("tide", {"port": "Brest"})]
    before = choice(server, stop=["look"])
    assert (before["finish_reason"], before["message"]["content"], calls_in(before)) == (
        "stop",
        "Let me ",
        [],
    )


def test_an_image_in_a_result_becomes_the_same_note_in_every_api(server):
    question, call = {"role": "user", "content": "When?"}, {"name": "tide", "arguments": "{}"}
    turn = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]}
    note = "[An image was left out here, because this model reads only text.]"
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    noted, shown = (
        {"messages": [question, turn, {"role": "tool", "tool_call_id": "c", "content": content}]}
        for content in (note, [image])
    )
    assert server.post("/apply-template", shown) == server.post("/apply-template", noted)
    use = {"type": "tool_use", "id": "c", "name": "tide", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "image", "source": {}}]}
    messages = [question, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    assert_same_prompt(server, noted, "/v1/messages", {"messages": messages, "max_tokens": 1})
    output = {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_image"}]}
    items = [question, {"type": "function_call", "call_id": "c", **call}, output]
    assert_same_prompt(server, noted, "/v1/responses", {"input": items, "max_output_tokens": 1})


MOON = {"type": "function", "function": {"name": "moon"}}


@pytest.mark.parametrize(
    "tool_choice", [MOON, {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [MOON]}}]
)
def test_a_chosen_tool_is_called_whatever_the_model_wants(server, tool_choice):
    assert calls_in(choice(server, tool_choice=tool_choice, temperature=0)) == [("moon", {})]


def test_a_call_can_be_required_or_ruled_out(server):
    free = server.post(CHAT, request("CHATTER"))
    assert free["choices"][0]["message"]["content"] == "Hello."
    assert calls_in(choice(server, "CHATTER", tool_choice="required", temperature=0))
    barred = choice(server, tool_choice="none")
    assert (barred["message"]["content"], calls_in(barred)) == ("Let me look.\n", [])
    same_prompt = server.post(CHAT, request("CHATTER", tool_choice="none"))
    assert same_prompt["usage"]["prompt_tokens"] == free["usage"]["prompt_tokens"]


def test_a_call_that_is_cut_short_says_so(server):
    chosen = choice(server, max_tokens=5)
    assert chosen["finish_reason"] == "length"
    assert chosen["message"]["tool_calls"][0]["function"]["arguments"] == '{"port": "Br'


def test_a_response_format_holds_for_a_reply_without_calls(server):
    schema = {"type": "object", "properties": {"a": {"maxLength": 1}}}
    held = {"type": "json_schema", "json_schema": {"name": "short", "schema": schema}}
    assert choice(server, "DATA", response_format=held, temperature=0)["message"]["content"] == '{"a": "b"}'
    assert len(calls_in(choice(server, "TWICE", response_format=held))) == 2


def test_bounds_are_enforced_however_large_or_small(server):
    for limit, port in ((300000, "Brest"), (2, "Br")):
        bounded = tool("tide", port={"type": "string", "maxLength": limit})
        chosen = choice(server, tools=offered(tool("moon"), bounded), temperature=0)
        assert calls_in(chosen) == [("tide", {"port": port})]


def test_what_a_lax_tool_is_spared_is_logged_once(server):
    for _ in range(2):
        assert calls_in(choice(server, tools=offered(tool("tide", port={"pattern": "(harbour"}))))
    assert server.log.count("'pattern' at #/properties/port") == 1


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        (
            {"tools": offered(TIDE, tool("f", code={"pattern": "(ab"}) | {"strict": True})},
            "tools[1].function.parameters",
            "'pattern' at #/properties/code",
        ),
        (
            {"tools": offered({"name": "f", "parameters": {"type": "array"}, "strict": True})},
            "tools[0].function.parameters",
            "object",
        ),
        ({"tools": offered(TIDE, TIDE)}, "tools[1].function.name", "earlier"),
        ({"tools": offered(tool("f(x)"))}, "tools[0].function.name", "bytes"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type", "function"),
        ({"tools": {}}, "tools", "array"),
        ({"tool_choice": "tide"}, "tool_choice", "required"),
        ({"tool_choice": MOON, "tools": offered(TIDE)}, "tool_choice.function.name", "moon"),
        ({"tool_choice": "required", "tools": []}, "tool_choice", "no tool"),
    ],
)
def test_faulty_tools_are_refused_by_their_path(server, fields, param, words):
    error = server.post(CHAT, request(**fields), 400)["error"]
    assert error["param"] == param
    assert words in error["message"]


@pytest.mark.parametrize("tools", [TOOLS, []])
@pytest.mark.parametrize(
    ("budget", "reasoning"), [(2, "One two"), (3, "One two three"), (9, "One two three")]
)
def test_reasoning_ends_at_its_budget(server, tools, budget, reasoning):
    message = choice(server, "PONDER", tools=tools, reasoning_budget_tokens=budget)["message"]
    assert message["reasoning_content"] == reasoning


@pytest.mark.parametrize(
    ("syntax", "script"),
    [
        ("gemma", ["<|tool_call>", "call:tide{port:", '<|"|>', "Brest", '<|"|>', "}", "<tool_call|>"]),
        ("plain", ['{"name": "tide",', ' "arguments": {"port": "Brest"}}']),
    ],
)
def test_the_template_decides_the_syntax(tmp_path, syntax, script):
    model = scripted_model.write(tmp_path / "m.gguf", script, template=TEMPLATES[syntax], control=CONTROL)
    with Server("-m", model, "-c", 4096) as other:
        assert calls_in(choice(other)) == [("tide", {"port": "Brest"})]
        sizes = [
            other.post(CHAT, request(tools=tools))["usage"]["prompt_tokens"] for tools in (TOOLS, TOOLS[:1])
        ]
        assert sizes[0] > sizes[1]
