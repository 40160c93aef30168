"""Schemas for check_schemas.py as Pydantic makes them, each with a document that Pydantic wrote."""

import datetime as dt
import enum
import ipaddress
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
from pydantic import BaseModel, Field

from schema_cases import Case


class Colour(str, enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: list[str] = []


class Sum(BaseModel):
    model_config = {"extra": "forbid"}
    left: "Sum | Product | int"
    plus: "Sum | Product | int"


class Product(BaseModel):
    model_config = {"extra": "forbid"}
    left: "Sum | Product | int"
    times: "Sum | Product | int"


class Point(NamedTuple):
    x: float
    y: float


class Person(BaseModel):
    """A docstring becomes a description."""

    name: str = Field(min_length=1, max_length=30, description="In full", examples=["Ada"])
    born: dt.date | None = None
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    friends: list["Person"] = []


TYPES: list[tuple[Any, Any]] = [
    (
        Person,
        Person(
            name="Ada", pet=Dog(), friends=[Person(name="É", born=dt.date(2020, 2, 29), pet=Cat(lives=9))]
        ),
    ),
    (Sum, Sum(left=Product(left=1, times=2), plus=3)),
    (Colour, Colour.GREEN),
    (set[Colour], {Colour.RED}),
    (dict[Colour, int], {Colour.RED: 1}),
    (dict[str, list[float]], {"a": [1.5, 1e-9]}),
    (dict[str, Any], {"a": {"b": [None]}}),
    (dict[Annotated[str, Field(pattern="^k[0-9]$")], bool], {"k1": True}),
    (tuple[int, str, bool], (1, "a", False)),
    (tuple[int, ...], (1, 2, 3)),
    (Point, Point(0.5, -2)),
    (Literal[1, "one", None], "one"),
    (int | str | None, None),
    (pydantic.PositiveFloat, 1e-12),
    (pydantic.NonPositiveInt, 0),
    (Annotated[float, Field(ge=-90, le=90)], -89.999),
    (Annotated[int, Field(gt=10, lt=1000, multiple_of=5)], 995),
    (Annotated[list[str], Field(min_length=2, max_length=3)], ["a", "b"]),
    (Annotated[dict[str, int], Field(min_length=1, max_length=2)], {"a": 1}),
    (Decimal, Decimal("-1.50")),
    (Annotated[Decimal, Field(max_digits=5, decimal_places=2)], Decimal("123.45")),
    (dt.datetime, dt.datetime(2026, 3, 1, 12, 0, 0, 500, dt.timezone.utc)),
    (dt.time, dt.time(4, 5, 6, tzinfo=dt.timezone.utc)),
    (dt.timedelta, dt.timedelta(days=3, seconds=90)),
    (uuid.UUID, uuid.UUID(int=7)),
    (pydantic.UUID4, uuid.UUID(int=7, version=4)),
    (pydantic.HttpUrl, pydantic.HttpUrl("https://example.org/a?b=c")),
    (pydantic.IPvAnyAddress, ipaddress.ip_address("2001:db8::1")),
    (ipaddress.IPv4Address, ipaddress.ip_address("192.0.2.1")),
    (pydantic.Base64Str, "text"),
    (pydantic.SecretStr, pydantic.SecretStr("a")),
    (bytes, b"abc"),
    (Path, Path("a/b")),
]


def pydantic_cases() -> list[Case]:
    adapters = [(pydantic.TypeAdapter(kind), value) for kind, value in TYPES]
    return [Case(a.json_schema(), [a.dump_python(value, mode="json")]) for a, value in adapters]
