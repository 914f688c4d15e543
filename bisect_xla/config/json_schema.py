"""Makes the config's JSON Schema from its models, for completion and checks in editors."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from .metrics import Metric, Output
from .repositories import COMPONENTS, Repositories
from .schema import Config
from .sections import Cluster, Expect, Mount, Patch
from .values import TEXT

_SHORT_FORMS: dict[type, JsonSchemaValue] = {Expect: {"const": "any"}} | dict.fromkeys(
    (Cluster, Metric, Mount, Output, Patch), TEXT
)
# Without `repos`, an end can name only the built-in repositories.
_END_KEYS = {"propertyNames": {"enum": [*(each.name for each in COMPONENTS), "packages"]}}
_BUILT_IN_ENDS = {"if": {"required": ["repos"]}, "else": {"patternProperties": {"^(good|bad)$": _END_KEYS}}}


class _AsTyped(GenerateJsonSchema):
    """Describes what a user may type, which is more than the types that the models hold."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return dict(TEXT)

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        """Allows 3%, and 1e-4, which is text in YAML 1.1."""
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": r"^[0-9.]+([eE]-?[0-9]+| *%)$"}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [dict(TEXT), super().list_schema(schema)]}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        """Describes an end, which is the only value that has a plain validator."""
        refs = {"type": "object", "properties": {each.name: TEXT for each in COMPONENTS}, "additionalProperties": TEXT}
        return {"anyOf": [dict(TEXT), refs], "examples": ["2.6.0", "2025-04-20", "latest"]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        keys: JsonSchemaValue = super().model_schema(schema) | {"patternProperties": {"^x-": {}}}
        keys["additionalProperties"] = schema["cls"] is Repositories and keys["additionalProperties"]
        return {"anyOf": [dict(_SHORT_FORMS[schema["cls"]]), keys]} if schema["cls"] in _SHORT_FORMS else keys

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Allows an empty value, which means the default. Only a default that a user could type is shown."""
        described = self.nullable_schema(schema)
        can_be_typed = isinstance(schema["default"], str | int | float)
        return described | {"default": schema["default"]} if can_be_typed else described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text(name: str) -> str:
    """Returns the JSON Schema of the `config` or of the `report`."""
    if name == "report":
        return (Path(__file__).parents[1] / "schemas/report.json").read_text(encoding="utf-8")
    top = {"$schema": _AsTyped.schema_dialect, "title": "A bisect-xla config"}
    return json.dumps(top | Config.model_json_schema(schema_generator=_AsTyped) | top | _BUILT_IN_ENDS, indent=2) + "\n"
