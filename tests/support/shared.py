"""Third-party configurations and traces, which are kept outside the repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("ROTA_TEST_SHARED") or Path(__file__).parents[3] / "shared")


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"there is no {SHARED / name}; set ROTA_TEST_SHARED to a directory that has it")
    return SHARED / name
