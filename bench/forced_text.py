#!/usr/bin/env python3
"""Time filling a schema, and calling a tool, with speculation on and off, in alternating rounds.

A ratio is of the times from the first token to the last. Exits with 1 if a pair's replies differ.

    PYTHONPATH=build/python bench/forced_text.py MODEL
"""

import argparse
import time
from typing import Any

import weft
from comparison import paired_ratio, table
from servers import alternate

TEXT, WHOLE, TRUTH = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


def record(**members: Any) -> dict[str, Any]:
    return {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}


def tool(name: str, **members: Any) -> dict[str, Any]:
    tools = [{"type": "function", "function": {"name": name, "parameters": record(**members)}}]
    return {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}


CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "schema: a person": (
        "Extract the data as JSON: Maria Lopez, 34, works as a nurse in Madrid, Spain. She is married.",
        {
            "json_schema": record(
                first_name=TEXT,
                last_name=TEXT,
                age_in_years=WHOLE,
                occupation=TEXT,
                city=TEXT,
                country=TEXT,
                is_married=TRUTH,
            )
        },
    ),
    "schema: a book": (
        "Describe the novel Dracula as JSON.",
        {
            "json_schema": record(
                title=TEXT,
                author_name=TEXT,
                publication_year=WHOLE,
                genre={"enum": ["horror", "romance", "science fiction"]},
                number_of_pages=WHOLE,
                is_public_domain=TRUTH,
            )
        },
    ),
    "call: the weather": (
        "What is the weather in Paris for the next 3 days, in celsius?",
        tool(
            "get_weather_forecast",
            location=TEXT,
            unit={"enum": ["celsius", "fahrenheit"]},
            number_of_days=WHOLE,
        ),
    ),
    "call: a flight": (
        "Find me a flight from Oslo to Rome for 2 people.",
        tool(
            "search_flights",
            origin_city=TEXT,
            destination_city=TEXT,
            passenger_count=WHOLE,
            direct_only=TRUTH,
        ),
    ),
}


def run(model: weft.Model, prompt: str, fields: dict[str, Any]) -> tuple[float, weft.Completion]:
    model.chat(prompt, temperature=0, max_tokens=1, **fields)  # so that the prompt is in the cache
    start = time.perf_counter()
    model.chat(prompt, temperature=0, max_tokens=1, **fields)
    middle = time.perf_counter()
    reply = model.chat(prompt, temperature=0, max_tokens=200, **fields)
    assert isinstance(reply, weft.Completion)
    return time.perf_counter() - middle - (middle - start), reply


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=6, help="default: 6")
    args = parser.parse_args()
    on, off = (weft.Model(args.model, context_size=2048, max_draft=n) for n in (None, 0))
    rows = []
    for name, (prompt, fields) in CASES.items():
        seconds: dict[weft.Model, list[float]] = {on: [], off: []}
        replies = {}
        for model in alternate([on, off], args.rounds):
            elapsed, replies[model] = run(model, prompt, fields)
            seconds[model].append(elapsed)
        if replies[on].tokens != replies[off].tokens:
            raise SystemExit(f"{name}: speculation changed the reply")
        rows.append(
            [name, str(replies[on].completion_tokens), paired_ratio(seconds[off], seconds[on]).format(".2f")]
        )
    print(table(["request", "tokens", "speed with / without"], rows))


if __name__ == "__main__":
    main()
