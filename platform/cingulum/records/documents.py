"""YAML files as people save them: job files and licence files.

YAML's own guesses turn `007` into 7 and `no` into False, and leave `1e-3` as text. So reading keeps
every value as the text that was typed, and `parse` converts it to the type that its setting has.
"""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cingulum.records.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_SEQUENCES = (list, tuple, set, frozenset, Sequence)

Model = TypeVar("Model", bound=BaseModel)


def read_document(uri: str) -> dict[str, Any]:
    """Return a local or `s3://` YAML file as dicts, lists, text and None."""
    import fsspec

    try:
        with fsspec.open(uri, "rb", expand=False) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {uri}: {error.strerror or error}. Check the path."
        ) from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{uri} is over {MAX_BYTES:,} bytes. Is it the YAML file that you meant?")
    try:
        document = read_value(data.decode("utf-8-sig"), uri)
    except UnicodeDecodeError as error:
        raise InputError(f"{uri} is not UTF-8 text. Save it as UTF-8.") from error
    if not isinstance(document, dict):
        raise InputError(f"{uri} holds no settings. Write one `name: value` a line.")
    return document


def read_value(text: str, source: str) -> Any:
    """Return YAML, such as the right side of `KEY=VALUE`, as dicts, lists, text and None."""
    try:
        # Text copied from a web page has no-break spaces, which YAML would not take as indentation.
        node = yaml.compose(text.replace("\u00a0", " "), Loader=yaml.SafeLoader)
        return None if node is None else _plain(node, source, itertools.count())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = (
            "YAML allows no tabs: use spaces."
            if "\\t" in str(error.problem)
            else "Check the indentation, and quote text that holds `: ` or begins with a symbol."
        )
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{source}, line {line}: {cause}. {remedy}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source} holds control characters. Save it as plain UTF-8.") from error
    except RecursionError as error:
        raise InputError(
            f"{source} is nested without end. Remove the alias or the nesting."
        ) from error


def parse(model_class: type[Model], data: Any, source: str) -> Model:
    """Validate `data`, forgiving the spelling of keys and choices; errors name `source`."""
    try:
        return model_class.model_validate(_conform(model_class, data, source, ""))
    except ValidationError as error:
        problems = dict.fromkeys(map(_describe, error.errors()))
        raise InputError(f"{source}: " + "\n  ".join(problems)) from error


def respell(model_class: type[BaseModel], data: dict[str, Any], source: str) -> dict[str, Any]:
    """Spell a part of a document as `model_class` does, so that parts can be merged by key."""
    return _conform(model_class, data, source, "")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `known`, or else all of them."""
    known = list(known)
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {near[0]}?" if near else f"Known: {', '.join(known) or 'none yet'}."


def _plain(node: yaml.Node, source: str, count: Iterator[int]) -> Any:
    if next(count) > MAX_VALUES:
        raise InputError(f"{source} expands to over {MAX_VALUES:,} values. Use fewer aliases.")
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag == _NULL else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, source, count) for item in node.value]
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, child in node.value:
        where = f"{source}, line {key.start_mark.line + 1}"
        value = _plain(child, source, count)
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{where}: a setting's name must be plain text.")
        if key.value in own:
            raise InputError(f"{where}: `{key.value}` is given twice. Keep one.")
        if key.tag != _MERGE:
            own[key.value] = value
            continue
        for part in value if isinstance(value, list) else [value]:
            if not isinstance(part, dict):
                raise InputError(f"{where}: `<<` takes a group of settings.")
            merged = part | merged
    return merged | own


def _fold(word: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(word).strip().lower())


def _alternatives(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [leaf for part in get_args(kind) for leaf in _alternatives(part)]
    return [kind]


def _conform(kind: Any, value: Any, source: str, path: str) -> Any:
    """Respell the keys and choices in `value` as the type `kind` spells them."""
    kinds = _alternatives(kind)
    if isinstance(value, dict):
        models = [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]
        if len(models) == 1:
            return _conform_fields(models[0], value, source, path)
        for key, item in (get_args(k) for k in kinds if get_origin(k) in (dict, Mapping)):
            named = {
                _conform(key, name, source, path): _conform(item, part, source, f"{path}{name}.")
                for name, part in value.items()
            }
            if len(named) < len(value):
                raise InputError(f"{source}: a name under `{path[:-1]}` is given twice. Keep one.")
            return named
        return value
    if isinstance(value, str):
        choices = [c for k in kinds if get_origin(k) is Literal for c in get_args(k)]
        for choice in choices:
            if _fold(choice) == _fold(value):
                return choice
    sequences = [k for k in kinds if get_origin(k) in _SEQUENCES]
    if sequences and isinstance(value, str) and set(kinds) <= {*sequences, NoneType}:
        if "," in value:
            raise InputError(
                f"{source}: `{path[:-1]}` takes a list, and {value!r} may be one item or more. "
                "Put the items in brackets, as in [a, b]."
            )
        value = [value]
    if sequences and isinstance(value, list | tuple):
        items = [k for k in get_args(sequences[0]) if k is not Ellipsis]
        return [
            _conform(items[min(i, len(items) - 1)], part, source, f"{path}{i}.")
            for i, part in enumerate(value)
        ]
    return value


def _conform_fields(
    model: type[BaseModel], data: dict[str, Any], source: str, path: str
) -> dict[str, Any]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    names = {_fold(name): name for name in fields}
    conformed: dict[str, Any] = {}
    for key, value in data.items():
        name = names.get(_fold(key))
        if name is None:
            hint = did_you_mean(str(key), fields)
            if str(key).isdigit():
                hint = "Write decimals with a point, as in 0.5."
            raise InputError(f"{source}: unknown setting `{path}{key}`. {hint}")
        if name in conformed:
            raise InputError(f"{source}: `{path}{name}` is given twice. Keep one.")
        conformed[name] = _conform(fields[name].annotation, value, source, f"{path}{name}.")
    return conformed


def _describe(error: ErrorDetails) -> str:
    name, value = ".".join(map(str, error["loc"])), error["input"]
    if error["type"] == "missing":
        return f"`{name}` is missing. Add it."
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
        return f"`{name}`: {reason}" if name else reason
    if value is None:
        return f"`{name}` has no value. Give one, or remove the line."
    hint = ""
    if error["type"] == "literal_error":
        hint = did_you_mean(str(value), re.findall(r"'([^']*)'", error["ctx"]["expected"]))
        hint = hint if hint.endswith("?") else ""
    elif error["type"].startswith("date"):
        hint = "Write dates as 2030-12-31."
    elif re.fullmatch(r"[-+]?[\d.]+,[\d,.eE+-]+", str(value)):
        hint = "Write numbers without commas, as in 0.5 or 1000."
    return f"`{name}` is {value!r:.80}. {error['msg']}. {hint}".rstrip()
