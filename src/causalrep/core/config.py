"""Typed settings. Each phase declares its own; `parse` refuses a bad one by name."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from causalrep.core.errors import ConfigError

MOST_LISTED = 30


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


# Pydantic's lax mode stays on, because YAML hands over 1e-3 as text.
Whole = Annotated[int, BeforeValidator(_not_boolean)]  # For a field with a bound of its own.
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Natural = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
Fraction = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_not_boolean)]


def suggest(name: object, known: Iterable[str], listing: bool = True) -> str:
    """Return the sentence after "unknown …": the nearest known name, or a `listing` of them."""
    names = sorted(known)
    close = difflib.get_close_matches(str(name), names, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    more = ", …" if len(names) > MOST_LISTED else ""
    return f"Choose from: {', '.join(names[:MOST_LISTED])}{more}." if listing else ""


class Settings(BaseModel):
    """The base of every plug-in's `Options`: a frozen pydantic model that refuses unknown keys.

    For its fields, this module has `Count` (1 or more), `Natural` (0 or more), `Positive`,
    `NonNegative`, `Probability` (0 to 1) and `Fraction` (strictly between them).

    Examples
    --------
    >>> class Options(Settings):
    ...     components: Count = 2
    >>> Options(components=3).components
    3
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return values


S = TypeVar("S", bound=Settings)


def merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """Return `override` laid over `base`, nested mappings key by key."""
    merged = dict(base)
    for key, value in override.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def nested(path: str, value: Any) -> dict[str, Any]:
    """Return {"a": {"b": value}} for the path "a.b"."""
    first, dot, rest = path.partition(".")
    return {first: nested(rest, value) if dot else value}


def parse(kind: type[S], values: Any, where: str = "", base: S | None = None) -> S:
    """Lay `values` over `base`, or over the defaults, and validate. `where` is their path."""
    if not isinstance(values, Mapping):
        raise ConfigError(
            f"{where}: should be a mapping of keys to values ({{}} for none), got {values!r}"
        )
    start = (base or kind.model_construct()).model_dump()
    try:
        return kind.model_validate(merge(start, values))
    except ValidationError as error:
        raise ConfigError(
            "\n".join(_describe(problem, where) for problem in error.errors())
        ) from None


def _describe(problem: Mapping[str, Any], where: str) -> str:
    path = ".".join(str(part) for part in (where, *problem["loc"]) if part not in ("", "[key]"))
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] == "model_type":
        message = "should be a mapping of keys to values"
    if problem["type"] == "missing":
        message = "is missing"
    got = "" if isinstance(problem["input"], Mapping) else f", got {problem['input']!r}"
    return f"{path}: {message}{got}" if path else f"{message}{got}"
