"""How `rota simulate` and `rota whatif` give their results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from rota import output
from rota.options import option
from rota_schemas.errors import RotaError
from rota_simulator.report.outline import Outline
from rota_simulator.report.page import page
from rota_simulator.workload.simulation import Simulation


def _writable(path: Path | None) -> Path | None:
    """Checked first, so that a long run is not lost and no input is overwritten."""
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("its name must end in .html")
    if path is not None and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise typer.BadParameter(f"{path.parent} is not a directory that can be written to")
    return path


Report = Annotated[
    Path | None,
    option("--report", "Also write a page with charts.", metavar="FILE.html", dir_okay=False, callback=_writable),
]


def give(
    result: dict[str, Any], outline: Outline, runs: Mapping[str, Simulation], as_json: bool, report: Path | None
) -> None:
    if as_json:
        output.json_line(result)
    else:
        _print(outline)
    if report is not None:
        try:
            report.write_text(page(outline, runs), encoding="utf-8", errors="replace")
        except OSError as error:
            raise RotaError(f"{report}: cannot write it: {error.strerror}") from None


def _print(outline: Outline) -> None:
    output.line(outline.title)
    output.line(outline.summary)
    output.line()
    output.table(outline.facts[0], outline.facts[1:])
    for table in outline.tables:
        if table.rows:
            output.line()
            output.line(table.title)
            output.table([header.upper() for header in table.headers], table.rows)
    for title, lines in outline.lists:
        if lines:
            output.line()
            output.line(title)
            for line in lines:
                output.line(f"- {line}")
