"""`rota config check` and `rota config apply`."""

from pathlib import Path

import pytest

from rota_events.log import LogAddress
from rota_schemas.errors import RotaError
from tests.support.histories import config, run, run_json
from tests.support.processes import Service, flags
from tests.support.shared import shared

GOOD = """\
# Équipe données, 数据
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - name: 2024
            resources:
              max: {vcore: 8}
"""


def verdict(path):
    try:
        run("config", "check", path)
    except RotaError:
        return "invalid"
    return "valid"


def test_real_files_get_yunikorns_verdicts():
    table = shared("configs/verdicts.tsv")
    expected = {name: found for name, found, *_ in (line.split("\t") for line in table.read_text().splitlines())}
    assert set(expected.values()) == {"valid", "invalid"}
    assert {name: verdict(table.with_name(name)) for name in expected} == expected


@pytest.mark.parametrize(
    "text", [GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, GOOD.replace("\n", "\n\n"), GOOD.rstrip()]
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    (tmp_path / "q").write_bytes(text.encode())
    assert run("config", "check", tmp_path / "q").endswith("valid; partition default has 2 queues\n")


def test_json_gives_problems_and_strict_fails_on_a_warning(tmp_path):
    (tmp_path / "q").write_text(config("{name: a, properties: {preemption.dealy: 5s}}"))
    (found,) = run_json("config", "check", tmp_path / "q")
    assert found["valid"] and "did you mean preemption.delay?" in found["warnings"][0]
    assert '"valid":false' in run("config", "check", tmp_path / "q", "--strict", "--json", status=1)


def test_apply_waits_until_it_is_in_force_and_an_invalid_file_changes_nothing(tmp_path):
    address, file = LogAddress(tmp_path), tmp_path / "q"
    file.write_text(GOOD)
    with pytest.raises(RotaError, match="no core answered"):
        run("config", "apply", file, "--wait", "0.01", *flags(address))
    with Service("core", address=address):
        file.write_text(config())
        assert "in force" in run("config", "apply", file, "--wait", "100", *flags(address))
        file.write_text(config("{name: c}, {name: C}"))
        with pytest.raises(RotaError, match=r"q:1: root\.C"):
            run("config", "apply", file, *flags(address))
        assert [row["queue"] for row in run_json("queues", *flags(address)) if not row["draining"]] == [
            "root",
            "root.a",
            "root.b",
        ]


def test_the_documented_example_is_valid_with_no_warning(tmp_path):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    (tmp_path / "q").write_text(page.partition("```yaml\n")[2].partition("```")[0])
    assert run("config", "check", "--strict", tmp_path / "q").endswith("has 3 queues\n")
