"""Each client streams a conversation of two turns: the model calls a tool, and then reads its result."""

import asyncio
from typing import Any

import agents
import anthropic
import openai
import pydantic
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai.types.responses import ResponseStreamEvent

import agent_model
import gguf_file
from agent_model import ANSWER, QUESTION, RESULT, THOUGHT, TIDE, anthropic_tool, responses_tool, says
from serving import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("-m", agent_model.write(tmp_path_factory.mktemp("agent")), "-c", 2048) as running:
        yield running


@pytest.fixture(scope="module")
def settings(server):
    return {"base_url": f"{server.url}/v1", "api_key": "none", "max_retries": 0}


@pytest.fixture(scope="module")
def responses(settings):
    # It then checks every reply and event against its own types.
    with openai.OpenAI(**settings, _strict_response_validation=True) as client:
        yield client.responses


@pytest.fixture(scope="module")
def claude(server, settings):
    with anthropic.Anthropic(
        **settings | {"base_url": server.url}, _strict_response_validation=True
    ) as client:
        yield client


@pytest.fixture(scope="module")
def messages(claude):
    return claude.messages


def tide(port: str) -> str:
    """Gives the time of high tide."""
    return RESULT if port == "Brest" else "unknown"


class City(pydantic.BaseModel):
    name: str
    people: int


@pytest.mark.parametrize("stores", [True, False])
def test_openai_responses(responses, stores):
    request = {"model": "any", "tools": [responses_tool(TIDE)], "store": stores}
    with responses.stream(input=QUESTION, **request) as stream:
        snapshots = [e.snapshot for e in stream if e.type == "response.function_call_arguments.delta"]
        first = stream.get_final_response()
    reasoning, call = first.output
    assert (reasoning.content[0].text, call.name) == (THOUGHT, "tide")
    assert snapshots[-1] == call.arguments == '{"port":"Brest"}'

    result = {"type": "function_call_output", "call_id": call.call_id, "output": RESULT}
    if stores:
        request |= {"previous_response_id": first.id, "input": [result]}
    else:
        request["input"] = [says("user", QUESTION), reasoning, call, result]
    with responses.stream(**request) as stream:
        text = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        second = stream.get_final_response()
    assert text == second.output_text == ANSWER
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.input_tokens


def test_every_event_of_a_response_has_openais_type(server):
    adapter: Any = pydantic.TypeAdapter(ResponseStreamEvent)
    tools = [responses_tool(TIDE), {"type": "custom", "name": "patch"}]
    include = ["message.output_text.logprobs", "reasoning.encrypted_content"]
    seen = set()
    for cue, limit in ((QUESTION, None), ("PATCH", None), ("Hi", 2)):
        body = {
            "input": cue,
            "tools": tools,
            "include": include,
            "top_logprobs": 1,
            "max_output_tokens": limit,
        }
        seen |= {adapter.validate_python(event).type for _, event in server.events("/v1/responses", body)}
    assert len(seen) == 16


def test_openai_parses_retrieves_and_deletes(responses):
    response = responses.parse(model="any", input="CITY", text_format=City)
    assert response.output_parsed == City(name="Brest", people=139000)
    assert responses.retrieve(response.id).output_text == response.output_text
    responses.delete(response.id)
    with pytest.raises(openai.NotFoundError):
        responses.retrieve(response.id)


def test_openai_counts_lists_and_streams_again(responses):
    call = {"type": "function_call", "call_id": "c", "name": "tide", "arguments": "{}"}
    patch = {"type": "custom_tool_call", "call_id": "d", "name": "patch", "input": "+"}
    items = [
        *(
            says("developer", "Be brief."),
            says("user", [{"type": "input_text", "text": "Hi"}]),
            says("assistant", "Yes?"),
        ),
        *({"type": "reasoning", "id": "rs_1", "summary": []}, call, patch),
        {"type": "function_call_output", "call_id": "c", "output": RESULT},
        {
            "type": "custom_tool_call_output",
            "call_id": "d",
            "output": [{"type": "input_text", "text": "Done"}],
        },
    ]
    first = responses.create(model="any", input=items)
    assert responses.input_tokens.count(input=items).input_tokens == first.usage.input_tokens
    listed = list(responses.input_items.list(first.id, order="asc", limit=3))
    assert [item.type for item in listed] == [item.get("type", "message") for item in items]
    assert responses.create(model="any", input=listed).usage.input_tokens == first.usage.input_tokens

    *events, last = responses.retrieve(first.id, stream=True)
    assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == ANSWER
    assert last.response == first
    with responses.stream(response_id=first.id, starting_after=2) as stream:
        assert next(iter(stream)).sequence_number == 3
        assert stream.get_final_response().output_text == ANSWER


def test_the_events_of_a_failed_response_have_openais_types(tmp_path):
    model = gguf_file.read(agent_model.write(tmp_path))
    norm = model.tensors["output_norm.weight"]
    model.tensors["output_norm.weight"] = gguf_file.Tensor.of(norm.dims, [float("nan")] * norm.dims[0])
    with Server("-m", model.write(tmp_path / "broken.gguf"), "-c", 64) as server:
        events = [event for _, event in server.events("/v1/responses", {"input": "Hi"})]
        with (
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client,
            pytest.raises(openai.APIError, match="NaN"),
        ):
            list(client.responses.create(model="any", input="Hi", stream=True))
    parsed = [pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event) for event in events]
    assert [event.type for event in parsed[-2:]] == ["response.failed", "error"]
    assert [event.sequence_number for event in parsed] == list(range(len(parsed)))


def test_anthropics_models(claude):
    (model,) = claude.models.list()
    assert (model.display_name, model.max_input_tokens, model.created_at.utcoffset().seconds) == (
        model.id,
        2048,
        0,
    )
    assert claude.models.retrieve(model.id) == model
    assert [listed.id for listed in claude.beta.models.list()] == [model.id]


def test_anthropic_hears_of_a_full_context(messages):
    request = {"model": "any", "max_tokens": 100, "messages": [says("user", "x" * 2028)]}
    with messages.stream(**request) as stream:
        reason = stream.get_final_message().stop_reason
    assert messages.create(**request).stop_reason == reason == "model_context_window_exceeded"


def test_anthropic(messages):
    request = {"model": "any", "tools": [anthropic_tool(TIDE)], "thinking": {"type": "adaptive"}}
    history = [says("user", QUESTION)]
    with messages.stream(messages=history, max_tokens=100, **request) as stream:
        first = stream.get_final_message()
    thinking, use = first.content
    assert (first.stop_reason, thinking.thinking) == ("tool_use", THOUGHT)
    assert (use.name, use.input) == ("tide", {"port": "Brest"})

    result = {"type": "tool_result", "tool_use_id": use.id, "content": tide(**use.input)}
    history += [says("assistant", first.content), says("user", [result])]
    with messages.stream(messages=history, max_tokens=100, **request) as stream:
        assert "".join(stream.text_stream) == ANSWER
        second = stream.get_final_message()
    assert second.stop_reason == "end_turn"
    n_prompt = second.usage.input_tokens + second.usage.cache_read_input_tokens
    assert messages.count_tokens(messages=history, **request).input_tokens == n_prompt


def test_anthropic_parses_and_raises(messages):
    message = messages.parse(model="any", max_tokens=100, messages=[says("user", "CITY")], output_format=City)
    assert message.parsed_output == City(name="Brest", people=139000)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        messages.create(model="any", max_tokens=100, messages=[says("user", "x" * 3000)])


def test_a_custom_tool_in_a_chat(settings):
    tools: list[Any] = [{"type": "custom", "custom": {"name": "patch"}}]
    history: list[Any] = [says("user", "PATCH")]
    with openai.OpenAI(**settings, _strict_response_validation=True) as client:
        message: Any = (
            client.chat.completions.create(model="any", messages=history, tools=tools).choices[0].message
        )
        (call,) = message.tool_calls
        assert (call.type, call.custom.name, call.custom.input) == ("custom", "patch", "+one\n-two")
        history += [message, says("tool", RESULT, tool_call_id=call.id)]
        reply = client.chat.completions.create(model="any", messages=history, tools=tools)
        assert reply.choices[0].message.content == ANSWER
    # The client's type for a chunk knows only functions.
    with (
        openai.OpenAI(**settings) as client,
        client.chat.completions.stream(model="any", messages=history[:1], tools=tools) as stream,
    ):
        list(stream)
        message = stream.current_completion_snapshot.choices[0].message
        (call,) = message.tool_calls
        assert call.custom == {"name": "patch", "input": "+one\n-two"}


@pytest.mark.parametrize("api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_the_agents_sdk(settings, api):
    async def run():
        async with openai.AsyncOpenAI(**settings) as client:
            tools: list[Any] = [agents.function_tool(tide)]
            agent = agents.Agent("pilot", instructions="Be brief.", model=api("any", client), tools=tools)
            result = agents.Runner.run_streamed(agent, QUESTION, max_turns=2)
            raw = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
        return result, "".join(e.delta for e in raw if e.type == "response.output_text.delta")

    result, text = asyncio.run(run())
    assert text == result.final_output == ANSWER
    assert [item.output for item in result.new_items if item.type == "tool_call_output_item"] == [RESULT]


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(settings, use_responses_api):
    tide_tool = tool(tide)
    model = ChatOpenAI(model="any", use_responses_api=use_responses_api, **settings).bind_tools([tide_tool])

    def turn(history):
        first, *rest = model.stream(history)
        assert rest
        return sum(rest, first)

    question = HumanMessage(QUESTION)
    reply = turn([question])
    (call,) = reply.tool_calls
    assert (call["name"], call["args"]) == ("tide", {"port": "Brest"})
    assert turn([question, reply, tide_tool.invoke(call)]).text == ANSWER
