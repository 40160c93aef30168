"""The official OpenAI client, on chat completions, completions, embeddings and models."""

import json
import math
import re
from typing import Any

import openai
import pydantic
import pytest
import tiktoken
from langchain_openai import OpenAIEmbeddings

import harness
import talker
from encoders import FOLDERS, reference
from serving import Server
from talker import TIDE, asking


def connect(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    model = talker.write(tmp_path_factory.mktemp("talker"))
    with Server("-m", model, "-c", 1024) as server, connect(server) as connected:
        # It then checks every reply against its own types.
        connected._strict_response_validation = True
        yield connected


@pytest.fixture(params=["whole", "streamed"])
def complete(client, request):
    def run(**fields):
        if request.param == "whole":
            return client.chat.completions.parse(model="any", **fields)
        usage = {"include_usage": True}
        with client.chat.completions.stream(model="any", stream_options=usage, **fields) as stream:
            return stream.get_final_completion()

    return run


def test_the_example_in_the_docs(client, capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (harness.ROOT / "docs/guide/clients.md").read_text(), re.S
    )
    usual = "http://127.0.0.1:8080/v1"
    assert usual in example
    exec(example.replace(usual, str(client.base_url)), {})
    assert capsys.readouterr().out == "Hello there, friend.\n"


def test_chat(complete):
    reply = complete(**asking("THINK"), n=2, logprobs=True, top_logprobs=2)
    assert len(reply.choices) == 2
    for choice in reply.choices:
        message = choice.message
        assert (message.role, message.content, choice.finish_reason) == ("assistant", "Forty-two", "stop")
        assert message.reasoning_content == "Let me see"
        assert [score.token for score in choice.logprobs.content] == talker.REPLIES["THINK"]
    assert reply.usage.completion_tokens == 22


class Tide(pydantic.BaseModel):
    port: str


def test_a_tool_round_trip(complete):
    messages: list[Any] = asking("BOTH")["messages"]
    tools = [openai.pydantic_function_tool(Tide, name="tide")]
    (choice,) = complete(messages=messages, tools=tools).choices
    calls = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert [call.function.parsed_arguments for call in calls] == [Tide(port="Brest"), Tide(port="Cork")]
    messages += [choice.message, *({"role": "tool", "tool_call_id": c.id, "content": "06:12"} for c in calls)]
    assert (
        complete(messages=messages, tools=tools).choices[0].message.content == "High tide is soon after six."
    )


def test_a_plain_tool(client):
    reply = client.chat.completions.create(model="any", **asking("Brest?", tools=[TIDE]))
    assert json.loads(reply.choices[0].message.tool_calls[0].function.arguments) == {"port": "Brest"}


class City(pydantic.BaseModel):
    name: str
    people: int = pydantic.Field(gt=0)


def test_a_parsed_model(complete):
    assert complete(**asking("CITY"), response_format=City).choices[0].message.parsed == City(
        name="Brest", people=139000
    )
    # Here the model would rather say something else.
    assert isinstance(
        complete(**asking("Hi"), response_format=City, temperature=0).choices[0].message.parsed, City
    )


@pytest.mark.filterwarnings("ignore:deprecated")
def test_completions(client):
    (choice,) = client.completions.create(model="any", prompt="BEES", stop="Bee:", logprobs=1).choices
    assert (choice.text, choice.logprobs.tokens[:2]) == (" Beehive ", [" Bee", "hive"])
    # The client's type for a chunk has no room for the null `finish_reason` that the API sends.
    with openai.OpenAI(base_url=client.base_url, api_key="unused") as lenient:
        chunks = lenient.completions.create(model="any", prompt="OWL", echo=True, stream=True)
        assert "".join(chunk.choices[0].text for chunk in chunks) == "OWL🦉"


def test_errors_and_models(client):
    with pytest.raises(openai.BadRequestError) as caught:
        client.chat.completions.create(model="any", stream=True, **asking("z" * 2000))
    assert (caught.value.code, caught.value.param) == ("context_length_exceeded", "messages")
    (model,) = client.models.list()
    assert client.models.retrieve(model.id) == model


def test_embeddings():
    want = reference("bert")
    with Server("-m", FOLDERS / "bert", "-ctk", "f32", "-ctv", "f32") as server, connect(server) as client:
        data = client.embeddings.create(model="any", input=want["texts"][2:]).data
    units = [[x / math.hypot(*row) for x in row] for row in want["mean"][2:]]
    assert [item.embedding for item in data] == [pytest.approx(row, abs=2e-4) for row in units]


def test_langchains_embeddings(monkeypatch):
    # In place of OpenAI's vocabulary, which tiktoken would download.
    ranks = {bytes([byte]): byte for byte in range(256)}
    other = tiktoken.Encoding("bytes", pat_str=r".", mergeable_ranks=ranks, special_tokens={})
    monkeypatch.setattr(tiktoken, "encoding_for_model", lambda _: other)
    want = reference("bert")
    with Server("-m", FOLDERS / "bert", "-ctk", "f32", "-ctv", "f32") as server:
        settings: dict[str, Any] = {"base_url": f"{server.url}/v1", "api_key": "unused"}
        with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
            OpenAIEmbeddings(**settings).embed_query(want["texts"][0])
        row = OpenAIEmbeddings(**settings, check_embedding_ctx_length=False).embed_query(want["texts"][0])
    assert row == pytest.approx([x / math.hypot(*want["mean"][0]) for x in want["mean"][0]], abs=2e-4)


def test_vllms_fields_in_extra_body(client):
    body = {"structured_outputs": {"choice": ["Hello", "Bye"]}}
    assert (
        client.chat.completions.create(model="any", **asking("Hi"), extra_body=body)
        .choices[0]
        .message.content
        == "Hello"
    )
