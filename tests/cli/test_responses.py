"""/v1/responses over plain HTTP."""

import itertools
import json

import pytest

import agent_model
from agent_model import ANSWER, QUESTION, RESULT, THOUGHT, TIDE, chat_call, chat_tool, responses_tool, says
from serving import Server, parse_events

PATH = "/v1/responses"
TOOLS = [responses_tool(TIDE)]
PORT = '{"port":"Brest"}'


@pytest.fixture(params=["whole", "streamed"])
def respond(server, request):
    def run(given, **fields):
        if request.param == "whole":
            return server.post(PATH, {"input": given, **fields})
        events = server.events(PATH, {"input": given, **fields})
        assert [(name, e["sequence_number"]) for name, e in events] == [
            (e["type"], i) for i, (_, e) in enumerate(events)
        ]
        response = events[-1][1]["response"]
        assert events[-1][0] == f"response.{response['status']}"
        assert [e["item"] for name, e in events if name.endswith("item.done")] == response["output"]
        for item in response["output"]:
            deltas = [e["delta"] for _, e in events if "delta" in e and e["item_id"] == item["id"]]
            assert "".join(deltas) == text_of(item)
        return response

    return run


def text_of(item):
    return item["content"][0]["text"] if "content" in item else item.get("arguments", item.get("input"))


def outline(response):
    return [(item["type"], text_of(item)) for item in response["output"]]


def same_as_chat(server, chat, **body):
    return agent_model.assert_same_prompt(server, chat, PATH, body)


def test_reasoning_and_an_answer(respond):
    response = respond("THINK", temperature=0.7, metadata={"k": "v"})
    assert outline(response) == [("reasoning", "Let me see"), ("message", "Forty-two")]
    assert (response["status"], response["temperature"], response["metadata"]) == (
        "completed",
        0.7,
        {"k": "v"},
    )
    usage = response["usage"]
    assert (usage["output_tokens"], usage["total_tokens"] - usage["input_tokens"]) == (11, 11)
    assert 3 <= usage["output_tokens_details"]["reasoning_tokens"] <= 7


def test_the_order_of_events(server):
    events = server.events(PATH, {"input": QUESTION, "tools": TOOLS})
    assert [name.removeprefix("response.") for name, _ in itertools.groupby(n for n, _ in events)] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "reasoning_text.delta"),
        *("reasoning_text.done", "content_part.done", "output_item.done", "output_item.added"),
        *("function_call_arguments.delta", "function_call_arguments.done", "output_item.done", "completed"),
    ]


def test_progress(server):
    events = server.events(PATH, {"input": "far " * 150, "return_progress": True})
    progress = [e["prompt_progress"] for name, e in events if name == "response.in_progress"]
    assert progress[0]["processed"] < progress[-1]["processed"] == progress[-1]["total"]


def test_a_cut_reply_is_incomplete(respond):
    response = respond("Hi", max_output_tokens=2)
    assert outline(response) == [("message", "Hello there,")]
    assert (response["status"], response["output"][0]["status"]) == ("incomplete", "incomplete")
    assert response["incomplete_details"] == {"reason": "max_output_tokens"}
    assert outline(respond("Hi", max_output_tokens=0)) == [("message", "")]


def test_parallel_calls(respond):
    response = respond("BOTH", tools=TOOLS)
    assert outline(response) == [("function_call", PORT), ("function_call", '{"port":"Cork"}')]
    assert len({item["call_id"] for item in response["output"]}) == 2
    assert outline(respond("BOTH", tools=TOOLS, parallel_tool_calls=False)) == [("function_call", PORT)]


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "function", "name": "tide"},
        {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "tide"}]},
    ],
)
def test_a_chosen_tool_in_a_namespace(respond, choice):
    tools = [responses_tool({"name": "moon"}), {"type": "namespace", "name": "sea", "tools": TOOLS}]
    (call,) = respond("NESTED", tools=tools, tool_choice=choice)["output"]
    assert (call["namespace"], call["name"], call["arguments"]) == ("sea", "tide", '{"port":"Cork"}')


def test_a_custom_tool(respond, server):
    tools = [{"type": "custom", "name": "patch", "format": {"type": "grammar", "definition": "start: /.+/s"}}]
    first = respond("PATCH", tools=tools)
    assert outline(first) == [("custom_tool_call", "+one\n-two")]
    result = {"type": "custom_tool_call_output", "call_id": first["output"][0]["call_id"], "output": RESULT}
    assert outline(respond([result], tools=tools, previous_response_id=first["id"])) == [("message", ANSWER)]
    tools = [{"type": "custom", "name": "patch", "format": {"definition": 'start: "+" "two" "!"'}}]
    assert outline(respond("PATCH", tools=tools, parallel_tool_calls=False)) == [
        ("custom_tool_call", "+two!")
    ]


def test_a_format_is_enforced(respond):
    schema = {"type": "json_schema", "name": "n", "schema": {"const": "calm"}}
    assert outline(respond("Hi", text={"format": schema})) == [("message", '"calm"')]
    (message,) = respond("Hi", text={"format": {"type": "json_object"}})["output"]
    assert isinstance(json.loads(text_of(message)), dict)


def test_logprobs(respond):
    response = respond("Hi", include=["message.output_text.logprobs"], top_logprobs=2)
    scores = response["output"][0]["content"][0]["logprobs"]
    assert [(s["token"], len(s["top_logprobs"])) for s in scores] == [
        ("Hello", 2),
        (" there,", 2),
        (" friend.", 2),
    ]


def test_what_codex_sends(server):
    def texts(*lines):
        return [{"type": "input_text", "text": line} for line in lines]

    messages = [
        *(says("system", "Be brief."), says("developer", "No\nnetwork"), says("user", "Notes")),
        says("user", "Go"),
        says(
            "assistant", "Looking.", reasoning_content="Hm", tool_calls=[chat_call("c1", "sea__tide", PORT)]
        ),
        *(says("tool", RESULT, tool_call_id="c1"), says("system", "Time is short."), says("user", "So?")),
    ]
    items = [
        says("developer", texts("No", "network"), type="message"),
        *(says("user", texts("Notes")), says("user", "Go")),
        {
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": "Hm"}],
            "encrypted_content": "gAAA",
        },
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        says("assistant", [{"type": "output_text", "text": "Looking."}], id="msg_other", phase="commentary"),
        {"type": "function_call", "call_id": "c1", "namespace": "sea", "name": "tide", "arguments": PORT},
        {"type": "function_call_output", "call_id": "c1", "output": texts(RESULT)},
        *(says("system", "Time is short."), says("user", "So?")),
    ]
    response = same_as_chat(
        server,
        {"messages": messages, "tools": [chat_tool(TIDE | {"name": "sea__tide"})], "reasoning_effort": "low"},
        model="gpt-5",
        instructions="Be brief.",
        input=items,
        tools=[
            {"type": "web_search"},
            {"type": "namespace", "name": "sea", "description": "", "tools": TOOLS},
        ],
        tool_choice="auto",
        reasoning={"effort": "low", "summary": "auto"},
        text={"verbosity": "low"},
        include=["reasoning.encrypted_content"],
        store=False,
        prompt_cache_key="k",
    )
    assert outline(response) == [("message", ANSWER)]
    assert "tools of the type 'web_search' are skipped" in server.log
    server.get(f"{PATH}/{response['id']}", status=404)


@pytest.mark.parametrize("way", ["previous", "references", "items", "encrypted"])
def test_each_way_to_a_second_turn(server, way):
    question = says("user", f"{way}: {QUESTION}")
    include = ["reasoning.encrypted_content"] if way == "encrypted" else []
    first = server.post(
        PATH, {"instructions": "Old.", "input": [question], "tools": TOOLS, "include": include}
    )
    reasoning, call = first["output"]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": RESULT}
    references = [{"type": "item_reference", "id": reasoning["id"]}, {"id": call["id"]}]
    body = {
        "previous": {"previous_response_id": first["id"], "input": [result]},
        "references": {"input": [question, *references, result]},
        "items": {"input": [question, reasoning, call, result]},
        "encrypted": {"input": [question, reasoning | {"content": None}, call, result]},
    }[way]
    messages = [
        *(says("system", "New."), question),
        says(
            "assistant",
            None,
            reasoning_content=THOUGHT,
            tool_calls=[chat_call(call["call_id"], "tide", PORT)],
        ),
        says("tool", RESULT, tool_call_id=call["call_id"]),
    ]
    second = same_as_chat(
        server, {"messages": messages, "tools": [chat_tool(TIDE)]}, instructions="New.", tools=TOOLS, **body
    )
    assert outline(second) == [("message", ANSWER)]


@pytest.mark.parametrize("cue", [QUESTION, "PATCH", "THINK"])
def test_a_stored_response_is_streamed_again(server, cue):
    include = ["message.output_text.logprobs", "reasoning.encrypted_content"]
    body = {"input": cue, "tools": [*TOOLS, {"type": "custom", "name": "patch"}], "include": include}
    events = server.events(PATH, body)
    path = f"{PATH}/{events[0][1]['response']['id']}?stream=true"
    assert list(parse_events(server.request("GET", path).text)) == events
    assert list(parse_events(server.request("GET", f"{path}&starting_after=4").text)) == events[5:]


def test_the_input_is_counted_and_listed(server):
    body = {"instructions": "Be brief.", "input": [says("user", "One"), says("assistant", "Two")] * 2}
    first = server.post(PATH, body)
    counted = server.post(f"{PATH}/input_tokens", body)
    assert counted == {"object": "response.input_tokens", "input_tokens": first["usage"]["input_tokens"]}
    second = server.post(PATH, {"input": "Three", "previous_response_id": first["id"]})
    path = f"{PATH}/{second['id']}/input_items"
    items = server.get(path)["data"]
    assert [text_of(item) for item in items] == ["Three", text_of(first["output"][0]), *["Two", "One"] * 2]
    page = server.get(f"{path}?order=asc&limit=2&after={items[-1]['id']}")
    assert (page["data"], page["last_id"], page["has_more"]) == (
        [items[-2], items[-3]],
        items[-3]["id"],
        True,
    )
    same_as_chat(server, {"messages": [says("user", "Three")]}, input=[{"id": items[0]["id"]}])
    assert server.get(f"{path}?limit=0", status=400)["error"]["param"] == "limit"
    assert (
        "not supported" in server.post(f"{PATH}/{first['id']}/cancel", None, status=404)["error"]["message"]
    )


def test_get_and_delete(server):
    first = server.post(PATH, {"input": "One"})
    second = server.post(PATH, {"input": "Two", "previous_response_id": first["id"]})
    path = f"{PATH}/{first['id']}"
    assert server.get(path) == first
    assert server.request("DELETE", path).json["deleted"] is True
    assert server.request("DELETE", path).status == server.request("GET", path).status == 404
    error = server.post(PATH, {"input": "Hi", "previous_response_id": first["id"]}, status=400)["error"]
    assert (error["code"], error["param"]) == ("previous_response_not_found", "previous_response_id")
    error = server.post(PATH, {"input": [{"id": first["output"][0]["id"]}]}, status=404)["error"]
    assert error["param"] == "input[0].id"
    # A later response has the whole conversation.
    hello = says("assistant", "Hello there, friend.")
    messages = [says("user", "One"), hello, says("user", "Two"), hello, says("user", "Three")]
    same_as_chat(server, {"messages": messages}, input="Three", previous_response_id=second["id"])


def test_user_messages_are_joined_for_a_template_that_wants_turns(agent_file, tmp_path):
    strict = (
        "{% for m in messages %}{% if not loop.first and m.role == loop.previtem.role %}"
        "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}"
    )
    (tmp_path / "strict.jinja").write_text(strict + agent_model.TEMPLATE)
    with Server("-m", agent_file, "-c", 256, "--chat-template-file", tmp_path / "strict.jinja") as server:
        calling = says("assistant", None, tool_calls=[chat_call("c", "tide", PORT)])
        messages = [says("user", "A\n\nB"), calling, says("tool", "C", tool_call_id="c"), says("user", "D")]
        call = {"type": "function_call", "call_id": "c", "name": "tide", "arguments": PORT}
        result = {"type": "function_call_output", "call_id": "c", "output": "C"}
        items = [says("user", "A"), says("user", "B"), call, result, says("user", "D")]
        same_as_chat(server, {"messages": messages}, input=items)


BAD_SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "pattern": "(ab"}}}


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"input": None}, "input", "at least one message"),
        ({"input": 3}, "input", "a string or an array"),
        ({"input": [None]}, "input[0].role", "required"),
        ({"input": [says("robot", "x")]}, "input[0].role", '"developer"'),
        ({"input": [says("user", [{"type": "input_image"}])]}, "input[0].content[0]", "only text"),
        ({"input": [{"type": "input_text"}]}, "input[0]", "input_text"),
        ({"input": [{"type": "function_call_output", "call_id": "c"}]}, "input[0].output", "a string"),
        ({"input": "pebble " * 400}, "input", "exceeds the available context size"),
        ({"max_output_tokens": "9"}, "max_output_tokens", "whole number"),
        ({"reasoning": {"effort": 1}}, "reasoning.effort", "string"),
        (
            {"text": {"format": {"type": "json_schema", "schema": BAD_SCHEMA}}},
            "text.format.schema",
            "pattern",
        ),
        (
            {
                "tools": [
                    {"type": "web_search"},
                    responses_tool(TIDE | {"strict": True, "parameters": BAD_SCHEMA}),
                ]
            },
            "tools[1].parameters",
            "pattern",
        ),
        ({"tools": TOOLS * 2}, "tools[1].name", "earlier tool"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "name": "moon"}}, "tool_choice.name", "moon"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice.type", "web_search"),
        ({"background": True}, "background", "not supported"),
        ({"conversation": "conv_1"}, "conversation", "previous_response_id"),
    ],
)
def test_a_refusal_names_the_clients_own_field(server, fields, param, words):
    error = server.post(PATH, {"input": "Hi", "stream": True} | fields, status=400)["error"]
    assert error["param"] == param
    assert param in error["message"]
    assert words in error["message"]
