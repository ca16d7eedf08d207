import pytest

from rota_events.log import LogAddress
from tests.projector.logs import api, busy, write


@pytest.fixture
def embedded(tmp_path):
    return LogAddress(data=tmp_path)


@pytest.fixture
async def http(embedded):
    """A client of the busy cluster's API."""
    await write(embedded, busy())
    async with api(embedded) as client:
        yield client


@pytest.fixture
def get(http):
    async def get(path, **query):
        return (await http.get(path, params=query or None)).raise_for_status().json()

    return get
