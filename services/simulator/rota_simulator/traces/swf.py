"""The Standard Workload Format of the Parallel Workloads Archive. A job is a gang."""

import csv
import re
from collections.abc import Iterator
from decimal import Decimal
from math import ceil

from rota_model.config.units import SECOND
from rota_schemas.errors import RotaError
from rota_schemas.records import NodeInfo
from rota_simulator.traces.trace import MAX_NODES, CannotRun, Row, Trace, nanoseconds, number

_FIELDS = 18
_COLUMNS = {1: "job number", 2: "submit time", 4: "run time", 5: "processors", 8: "requested processors", 11: "status"}
_LABELS = {12: "user", 13: "group", 15: "queue", 16: "partition"}
_PARTIAL_RUNS = (2, 3, 4)
_HEADER = re.compile(r"\b(MaxProcs|MaxNodes|UnixStartTime)\W{1,9}(\d{1,10})\b", re.IGNORECASE)
_MOST_NODES = 256
"""By default. A gang has a member for each node, so this bounds the work for each job."""


def read(text: str, name: str, node_count: int | None, cores_per_node: int | None) -> Trace:
    trace, header, jobs = Trace(gangs=True, queue="root.default"), dict[str, int](), list[tuple[Row, int]]()
    for line, cells in _rows(text, header):
        try:
            jobs.append(_job(cells, line, f"{name}:{line}"))
        except CannotRun as why:
            trace.skip(line, why.reason, why.detail)
    if not jobs and not trace.skipped:
        raise RotaError(
            f"{name}: it holds no jobs; expected the Standard Workload Format, with {_FIELDS} numbers a line, "
            "or a CSV of pods with the columns name, cpu_milli and memory_mib"
        )
    if "unixstarttime" in header:
        trace.zero = header["unixstarttime"] * SECOND
    processors = header.get("maxprocs") or header.get("maxnodes")
    if not processors:
        processors = max((size for _, size in jobs), default=1)
        if not node_count:
            trace.notes.append("The header gives no MaxProcs, so the cluster is the size of the largest job.")
    cores = cores_per_node or _cores_per_node(processors, header.get("maxnodes") or processors, bool(node_count))
    count = node_count or ceil(processors / cores)
    if count > MAX_NODES:
        raise RotaError(f"{name}: that makes {count:,} nodes, and the limit is {MAX_NODES:,}; raise --cores-per-node")
    capacity = {"vcore": cores * 1000}
    trace.nodes = [
        NodeInfo(nodeID=f"node-{index + 1:0{len(str(count))}}", action="CREATE", schedulableResource=capacity)
        for index in range(count)
    ]
    for row, size in jobs:
        whole, rest = divmod(size, cores)
        row.members = [(n, each) for n, each in ((whole, capacity), (1, {"vcore": rest * 1000})) if n and each["vcore"]]
        trace.rows.append(row)
    trace.notes.append("A job is a gang with a member for each node that it needs. Memory is not modelled.")
    return trace


def _cores_per_node(processors: int, nodes: int, counted: bool) -> int:
    """The header's, unless that makes too many nodes; a size that divides the machine evenly if one is near."""
    least = max(processors // nodes, 1 if counted else ceil(processors / _MOST_NODES))
    return next((cores for cores in range(least, min(2 * least, least + 1000)) if processors % cores == 0), least)


def _rows(text: str, header: dict[str, int]) -> Iterator[tuple[int, list[str]]]:
    """Comments, and any title above the first job, may add to `header`."""
    began = False
    for line, written in enumerate(text.split("\n"), 1):
        bare = written.strip().lstrip('"')
        if not bare.strip(',;"\t '):
            continue
        cells = [] if bare[0] in ";#" else _cells(written)
        began = began or (len(cells) > 4 and all(cell.lstrip("-")[:1].isdigit() for cell in cells[:4]))
        if began and cells:
            yield line, cells
        elif not began:
            for key, value in _HEADER.findall(bare):
                header.setdefault(key.lower(), int(value))


def _cells(written: str) -> list[str]:
    cells = written.split()
    if len(cells) >= _FIELDS and cells[0].isdigit() and cells[1][0].isdigit():
        return cells
    try:
        splits = [next(csv.reader([written.strip()], delimiter=mark, skipinitialspace=True)) for mark in "\t;,|"]
    except csv.Error:
        return cells
    return [
        cell.strip() for cell in next((each for each in splits if len(each) >= _FIELDS), max(*splits, cells, key=len))
    ]


def _job(cells: list[str], line: int, place: str) -> tuple[Row, int]:
    """With the number of its processors."""
    if len(cells) < _FIELDS:
        raise CannotRun(f"the row has fewer than {_FIELDS} fields", f"it has {len(cells)}")
    values: dict[str, Decimal | int] = {
        column: number(cells[field - 1] or "-1", column, place, point_is_decimal=column == "job number")
        if cells[field - 1] != "-1"
        else -1
        for field, column in _COLUMNS.items()
    }
    size = values["processors"] if values["processors"] > 0 else values["requested processors"]
    if values["status"] in _PARTIAL_RUNS:
        raise CannotRun("it is one part of a job that has a row of its own")
    for column in ("submit time", "run time"):
        if values[column] < 0:
            raise CannotRun(f"its {column} is unknown")
    if size <= 0:
        raise CannotRun("its number of processors is unknown")
    labels = {label: _label(label, cells[field - 1]) for field, label in _LABELS.items()}
    times = [nanoseconds(values[column], column) for column in ("submit time", "run time")]
    return Row(f"job-{int(values['job number'])}", line, times[0], times[1], [], labels), ceil(size)


def _label(kind: str, cell: str) -> str:
    """Such as user7. Some logs have names where the standard has numbers."""
    if found := re.fullmatch(r"(-?\d+)([.,]0*)?", cell or "-1"):
        return "unknown" if found[1].startswith("-") else f"{kind}{found[1]}"
    return cell
