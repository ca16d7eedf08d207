"""The options that `rota shim kubernetes` and `rota webhook` share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from rota.options import option


def _namespace(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise typer.BadParameter("use up to 63 lower-case letters, digits and '-'")
    return name


Kubeconfig = Annotated[
    Path | None, option("--kubeconfig", "Default: $KUBECONFIG, else the pod's service account, else ~/.kube/config.")
]
Context = Annotated[str | None, option("--context", "The kubeconfig's context, if not its current one.")]
Namespace = Annotated[str, option("--namespace", "Rota's own: it holds the ConfigMaps.", callback=_namespace)]
