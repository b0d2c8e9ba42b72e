"""The JSON Schema of a contract, in which each key is described by its field's docstring."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from pava.contracts.base import Section
from pava.contracts.model import Contract


def of_contract() -> dict[str, Any]:
    return Contract.model_json_schema(schema_generator=_Describing)


class _Describing(GenerateJsonSchema):
    """Pydantic's `use_attribute_docstrings` would parse this source at each command's start."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found, section = super().model_schema(schema), schema["cls"]
        for base in reversed(section.__mro__):
            for name, text in _docstrings(base) if issubclass(base, Section) else ():
                key = section.model_fields[name].alias or name
                if key in found["properties"]:
                    found["properties"][key]["description"] = text
        return found


def _docstrings(section: type) -> Iterator[tuple[str, str]]:
    definition: Any = ast.parse(inspect.getsource(section)).body[0]
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)
