"""The configuration in force, and the check of another."""

import asyncio
from collections.abc import Iterator
from typing import Any

import yaml
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel

from rota_events.api.context import TheView, reply
from rota_events.api.yunikorn.shapes import BASE, Body, body
from rota_model import config
from rota_model.config import document
from rota_model.config.unwrap import unwrap
from rota_schemas.events import ConfigurationApplied
from rota_schemas.limits import MAX_CONFIG_BYTES

router = APIRouter()

_GO_NAMES = {
    name.lower(): name
    for name in (
        *("PlacementRules", "NodeSortPolicy", "UserGroupResolver", "QuotaPreemptionEnabled", "MaxApplications"),
        *("AdminACL", "SubmitACL", "ChildTemplate", "MaxResources", "ResourceWeights"),
    )
}
_ALWAYS = {(document.Filter, "type"), (document.NodeSortPolicy, "type"), (document.Limit, "limit")}
"""Written even when empty."""
_SECTIONS: dict[str, BaseModel] = {"childtemplate": document.Template(), "filter": document.Filter()}
"""What stands for each section that a document may lack."""


@router.get(BASE + "/config")
async def configuration(view: TheView, request: Request) -> Response:
    """YAML, unless Accept is exactly application/json."""
    applied = view.state.configuration
    if applied is None:
        raise HTTPException(404, "No configuration is in force yet")
    if request.headers.get("Accept") == "application/json":
        return reply(as_json(applied), view)
    found = body({"partitions": _in_yaml(_partitions(applied))}, checksum=applied.checksum, extra=applied.extraConfig)
    text = yaml.safe_dump(found, sort_keys=False, allow_unicode=True)
    return Response(text, headers={"Rota-Seq": str(view.seq)}, media_type="application/x-yaml; charset=UTF-8")


def as_json(applied: ConfigurationApplied) -> Body:
    always = {
        "Partitions": _in_json(_partitions(applied)),
        "DeadlockDetectionEnabled": False,
        "DeadlockTimeoutSeconds": 0,
    }
    return body(always, Checksum=applied.checksum, Extra=applied.extraConfig)


def _partitions(applied: ConfigurationApplied) -> list[document.Partition]:
    """As written, but with what may be left implicit: the name, the root queue, and root's limits."""
    written = unwrap(applied.config, "queues.yaml")[1].validate(document.Document) or document.Document()
    partitions = []
    for partition in written.partitions:
        top = partition.queues or []
        root = top[0] if len(top) == 1 and top[0].name.lower() == "root" else document.Queue(name="root", queues=top)
        root = root.model_copy(update={"parent": True, "limits": root.limits or partition.limits})
        name = "default" if partition.name.lower() in ("", "default") else partition.name
        partitions.append(partition.model_copy(update={"name": name, "queues": [root]}))
    return partitions


def _fields(section: BaseModel) -> Iterator[tuple[str, Any]]:
    """Its name first, and without empty values. Preemption's switches show if they were written, even as false."""
    for key, value in sorted(section, key=lambda field: field[0] != "name"):
        if isinstance(section, document.Preemption):
            if key in section.model_fields_set:
                yield key, value
        elif (value := _SECTIONS.get(key, value) if value is None else value) or (type(section), key) in _ALWAYS:
            yield key, value


def _in_json(value: Any) -> Any:
    """Every section is there, even if it is empty, so a script may reach into one unguarded."""
    if isinstance(value, list):
        return list(map(_in_json, value))
    if isinstance(value, document.Resolver):
        return dict(_fields(value))
    if isinstance(value, BaseModel):
        return {_GO_NAMES.get(key, key.capitalize()): _in_json(item) for key, item in _fields(value)}
    return value


def _in_yaml(value: Any) -> Any:
    """A section that says nothing is left out."""
    if isinstance(value, list):
        return list(map(_in_yaml, value))
    if isinstance(value, BaseModel):
        found = {key: _in_yaml(item) for key, item in _fields(value)}
        return {key: item for key, item in found.items() if key == "properties" or item not in ({}, {"type": ""})}
    return value


@router.post(BASE + "/validate-conf")
async def validate(view: TheView, request: Request) -> Response:
    """The body is YAML. The answer is 200 whether or not it is allowed."""
    data = b""
    async for part in request.stream():
        if len(data := data + part) > MAX_CONFIG_BYTES:
            return reply({"allowed": False, "reason": f"the configuration is over {MAX_CONFIG_BYTES // 1024} KiB"})
    try:
        checked = await asyncio.to_thread(config.load, data.decode())
    except (config.ConfigError, UnicodeDecodeError) as error:
        return reply({"allowed": False, "reason": str(error)})
    applied = view.state.configuration
    same = applied is not None and applied.checksum == checked.checksum
    return reply({"allowed": True, "checksum": checked.checksum, "checksumMatch": same}, view)
