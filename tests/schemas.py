"""The JSON Schemas of docs/schemas. Run as a module, it writes them."""

import json

import msgspec

from driftarm.lab.simulation.scenario import Scenario
from driftarm.service.engine.definition import Definition
from driftarm.service.engine.events import TYPES
from driftarm.service.engine.records import Published
from tests.harness import ROOT

FOLDER = ROOT / "docs" / "schemas"


def event(name, model):
    [schema] = msgspec.json.schema(model)["$defs"].values()
    schema["properties"] = {k: v for k, v in schema["properties"].items() if k[0] != "_"}
    schema["properties"]["type"] = {"const": name}
    schema["required"] += ["type"] * (name != "reward")
    if name == "configure":
        schema["properties"] |= Definition.model_json_schema()["properties"]
        names = {"type": "array", "items": {"type": ["string", "integer"]}}
        schema["properties"] |= {"add_arms": names, "remove_arms": names}
        schema["additionalProperties"] = False
    return schema


SCHEMAS = {
    "event": {
        "oneOf": [event(name, model) for name, model in TYPES.items()],
        "$defs": Definition.model_json_schema()["$defs"],
    },
    "record": msgspec.json.schema(Published),
    "experiment": Definition.model_json_schema(),
    "scenario": Scenario.model_json_schema(),
}

if __name__ == "__main__":
    for name, schema in SCHEMAS.items():
        (FOLDER / f"{name}.json").write_text(
            json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
        )
