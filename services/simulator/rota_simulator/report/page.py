"""A report as one web page that needs no script and no other file."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

from rota_simulator.report.charts import charts
from rota_simulator.report.outline import Outline, Table
from rota_simulator.workload.simulation import Simulation


def page(outline: Outline, runs: Mapping[str, Simulation]) -> str:
    facts = "".join(f"<div>{_tag('dt', label)}{_tag('dd', value)}</div>" for label, value in outline.facts)
    lists = (f"{_tag('h2', title)}<ul>{_each('li', lines)}</ul>" for title, lines in outline.lists if lines)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{_tag("title", outline.title)}
<style>{files(__package__).joinpath("page.css").read_text()}</style>
<main>
<header><p class="brand">Rota</p>{_tag("h1", outline.title)}{_tag("p", outline.summary)}</header>
<dl>{facts}</dl>
<section class="charts">{"".join(charts(runs))}</section>
{"".join(_table(table) for table in outline.tables if table.rows)}
{"".join(lists)}
</main>
</html>
"""


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(f'{text:,}' if isinstance(text, int) else str(text))}</{name}>"


def _each(name: str, texts: Iterable[object]) -> str:
    return "".join(_tag(name, text) for text in texts)


def _table(table: Table) -> str:
    rows = "".join(f"<tr>{_each('td', row)}</tr>" for row in table.rows)
    return (
        f'{_tag("h2", table.title)}<div class="scroll"><table><tr>{_each("th", table.headers)}</tr>{rows}</table></div>'
    )
