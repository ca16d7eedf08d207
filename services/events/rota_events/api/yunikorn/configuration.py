"""The configuration in force, and the check of another."""

import asyncio
from typing import Any

import yaml
from fastapi import APIRouter, HTTPException, Request, Response

from rota_events.api.context import TheView, reply
from rota_events.api.yunikorn.shapes import BASE, Body, body
from rota_model import config
from rota_model.config.document import Document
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
_USERS_KEYS = ("properties", "guaranteed", "max", "maxresources", "resourceweights", "usergroupresolver")
"""Maps whose keys are the same in JSON as in YAML."""


@router.get(BASE + "/config")
async def configuration(view: TheView, request: Request) -> Response:
    """YAML, unless Accept is exactly application/json."""
    applied = view.state.configuration
    if applied is None:
        raise HTTPException(404, "No configuration is in force yet")
    if request.headers.get("Accept") == "application/json":
        return reply(as_json(applied), view)
    document = body({"partitions": _partitions(applied)}, checksum=applied.checksum, extra=applied.extraConfig)
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    return Response(text, headers={"Rota-Seq": str(view.seq)}, media_type="application/x-yaml; charset=UTF-8")


def as_json(applied: ConfigurationApplied) -> Body:
    always = {
        "Partitions": _go_named(_partitions(applied)),
        "DeadlockDetectionEnabled": False,
        "DeadlockTimeoutSeconds": 0,
    }
    return body(always, Checksum=applied.checksum, Extra=applied.extraConfig)


def _partitions(applied: ConfigurationApplied) -> list[Body]:
    """As written, but with the root queue that may be left implicit."""
    document = unwrap(applied.config, "queues.yaml")[1].validate(Document) or Document()
    partitions: list[Body] = document.model_dump(exclude_unset=True, exclude_none=True)["partitions"]
    for partition in partitions:
        queues = partition.get("queues", [])
        if len(queues) != 1 or queues[0].get("name", "").lower() != "root":
            queues = [{"name": "root", "queues": queues}]
        partition |= {"name": partition.get("name") or "default", "queues": [queues[0] | {"parent": True}]}
    return partitions


def _go_named(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_go_named, value))
    if isinstance(value, dict):
        return {
            _GO_NAMES.get(key, key.capitalize()): item if key in _USERS_KEYS else _go_named(item)
            for key, item in value.items()
        }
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
