"""The JSON Schemas of the stored files, generated from the types that read and write them."""

from __future__ import annotations

import json
import pkgutil

from pydantic import TypeAdapter

_TYPES = {
    "spec": "bnspec.spec.models:Spec",
    "model": "bnspec.formats.networks.model_json:ModelFile",
    "run": "bnspec.pipeline.run_file:RunFile",
}


def schema_text(kind: str) -> str:
    schema = TypeAdapter(pkgutil.resolve_name(_TYPES[kind])).json_schema()
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1) + "\n"
