"""Ollama's client, LangChain and a RAG pipeline, all on one port, with real small models.

The models come from Hugging Face, about 450 MB once, and stay in the user's cache.
"""

import math
import os

import ollama
import openai
import pydantic
import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_ollama import ChatOllama, OllamaEmbeddings, OllamaLLM

import agent_model
import harness
from serving import Server

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
AGENT = "agent"  # scripted, since a model this small calls no tools
GREEDY = {"temperature": 0, "num_predict": 24}
CAPITAL = "What is the capital of France?"
QUESTION = "When does the ferry to Ushant leave?"
NOTES = [
    "Bees keep their hive warm by shivering.",
    "The ferry to Molene was painted blue last spring.",
    "The ferry to Ushant leaves at 8:20 every morning.",
    "Ushant has five lighthouses.",
    "Sourdough needs a long, cool rise.",
]


class City(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=12)
    is_capital: bool


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    network = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    network = {"HF_ENDPOINT": "https://huggingface.co"} | network
    folder = tmp_path_factory.mktemp("models")
    agent_model.write(folder)
    for name in (CHAT, EMBEDDER, RERANKER):  # `info` downloads too, and is content with a cached copy
        harness.run("info", "-hf", name, env=network, timeout=1800)
    models = ("-m", CHAT, "-m", EMBEDDER, "-m", RERANKER, "--models-dir", folder)
    with Server(*models, "-c", 1024, env=network) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return ollama.Client(host=server.url)


def user(text):
    return [{"role": "user", "content": text}]


def tide(port: str) -> str:
    """Gives the time of high tide."""
    return {"Brest": agent_model.RESULT}[port]


# Ollama's client


def test_the_models_are_listed_and_shown(client):
    listed = {model.model: model for model in client.list().models}
    assert set(listed) == {CHAT, f"{EMBEDDER}:latest", f"{RERANKER}:latest", "agent:latest"}
    details = listed[CHAT].details
    assert (details.family, details.parameter_size, details.quantization_level) == (
        "llama",
        "134.52M",
        "Q8_0",
    )
    shown = client.show(CHAT)
    assert shown.capabilities == ["completion", "tools"]
    assert shown.modelinfo["llama.context_length"] == 1024
    assert client.show(EMBEDDER).capabilities == ["embedding"]
    assert client.pull(CHAT).status == "success"


def test_a_chat_whole_and_streamed(client):
    whole = client.chat(CHAT, user(CAPITAL), options=GREEDY)
    assert "Paris" in whole.message.content
    parts = list(client.chat(CHAT, user(CAPITAL), options=GREEDY, stream=True))
    assert "".join(part.message.content for part in parts) == whole.message.content
    assert len(parts) > 3 and (parts[-1].eval_count, parts[-1].done) == (whole.eval_count, True)


def test_generate_remembers_through_its_context(client):
    first = client.generate(CHAT, "My cat is called Biscuit.", options=GREEDY)
    second = client.generate(CHAT, "What is my cat called?", context=first.context, options=GREEDY)
    assert "Biscuit" in second.response
    assert (
        client.generate(CHAT, "The capital of France is", raw=True, options=GREEDY).response[:6] == " Paris"
    )


def test_a_schema(client):
    reply = client.chat(CHAT, user(CAPITAL), format=City.model_json_schema(), options={"temperature": 0})
    assert City.model_validate_json(reply.message.content).name


def test_a_function_as_a_tool(client):
    messages = user(agent_model.QUESTION)
    reply = client.chat(AGENT, messages, tools=[tide], think=True).message
    (call,) = reply.tool_calls
    assert (reply.thinking, call.function.name) == (agent_model.THOUGHT, "tide")
    messages += [reply, {"role": "tool", "tool_name": "tide", "content": tide(**call.function.arguments)}]
    assert client.chat(AGENT, messages, tools=[tide]).message.content == agent_model.ANSWER


def test_embeddings_are_those_of_ollama(client):
    recorded = [-0.03448, 0.03094, 0.00666, 0.02609, -0.03937, -0.16046]  # from Ollama 0.24.0, in F16
    (vector,) = client.embed(EMBEDDER, "Hello World").embeddings
    assert len(vector) == 384 and vector[:6] == pytest.approx(recorded, abs=5e-4)
    assert client.embeddings(EMBEDDER, "Hello World").embedding == vector


def test_loading_and_unloading(client):
    def is_loaded():
        return "agent:latest" in [model.model for model in client.ps().models]

    assert client.generate(AGENT).done_reason == "load" and is_loaded()
    assert client.generate(AGENT, keep_alive=0).done_reason == "unload" and not is_loaded()


def test_errors_reach_the_caller(client):
    with pytest.raises(ollama.ResponseError, match="SmolLM2") as error:
        list(client.chat("absent", user("Hi"), stream=True))
    assert error.value.status_code == 404
    with pytest.raises(ollama.ResponseError, match="weft rm"):
        client.delete(CHAT)


# LangChain


def test_chat_ollama(server):
    model = ChatOllama(model=CHAT, base_url=server.url, validate_model_on_init=True, num_ctx=4096, **GREEDY)
    reply = model.invoke(CAPITAL)
    assert "Paris" in reply.content and reply.usage_metadata["output_tokens"] > 3
    assert "".join(chunk.content for chunk in model.stream(CAPITAL)) == reply.content
    assert isinstance(
        model.model_copy(update={"num_predict": 80}).with_structured_output(City).invoke(CAPITAL), City
    )
    assert OllamaLLM(model=CHAT, base_url=server.url, **GREEDY).invoke(CAPITAL) == reply.content


def test_chat_ollama_with_tools(server):
    model = ChatOllama(model=AGENT, base_url=server.url, reasoning=True).bind_tools([tide])
    question = HumanMessage(agent_model.QUESTION)
    reply = model.invoke([question])
    (call,) = reply.tool_calls
    assert reply.additional_kwargs["reasoning_content"] == agent_model.THOUGHT
    result = ToolMessage(tide(**call["args"]), tool_call_id=call["id"])
    assert model.invoke([question, reply, result]).content == agent_model.ANSWER


def test_ollama_embeddings(server):
    embedder = OllamaEmbeddings(model=EMBEDDER, base_url=server.url, validate_model_on_init=True)
    query = embedder.embed_query("How do insects survive the winter?")
    distances = [math.dist(query, row) for row in embedder.embed_documents(NOTES)]
    assert NOTES[distances.index(min(distances))].startswith("Bees")


# OpenAI's client


def test_a_rag_pipeline(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        query, *rows = (
            row.embedding for row in client.embeddings.create(model=EMBEDDER, input=[QUESTION, *NOTES]).data
        )
        nearest = sorted(range(len(NOTES)), key=lambda i: math.dist(query, rows[i]))[:3]
        assert set(nearest) == {1, 2, 3}

        found = [NOTES[i] for i in sorted(nearest)]
        body = {"model": RERANKER, "query": QUESTION, "documents": found, "top_n": 1}
        (best,) = client.post("/rerank", body=body, cast_to=object)["results"]
        assert found[best["index"]] == NOTES[2]

        prompt = f"{found[best['index']]}\n\n{QUESTION}"
        reply = client.chat.completions.create(
            model=CHAT, messages=user(prompt), temperature=0, max_tokens=32
        )
        assert "8:20" in reply.choices[0].message.content
