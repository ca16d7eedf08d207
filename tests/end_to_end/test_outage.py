"""`rota up` on a broker of its own, which is away at first, and then goes and comes back."""

import asyncio
import json

import pytest

from tests.support.kafka import Broker, fresh_address
from tests.support.messages import asks, small_cluster
from tests.support.processes import Service, free_port, http_get, wait_until


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_views_wait_for_kafka_outlast_an_outage_and_go_on(tmp_path):
    broker, port = Broker(tmp_path / "broker"), free_port()
    address = fresh_address(tmp_path / "data", broker.servers)

    def place(*requests, total):
        async def publish():
            async with address.open(wait=True) as journal:
                await journal.publish(requests)

        asyncio.run(publish())
        wait_until(lambda: f'"totalContainers":{total}' in http_get(port, "/ws/v1/partitions")[1], timeout=180)
        wait_until(lambda: http_get(port, "/readyz")[0] == 200)

    with Service("up", "--port", port, address=address) as up:
        up.wait_for("waiting for Kafka")
        wait_until(lambda: http_get(port, "/healthz")[0] == 200)
        assert http_get(port, "/readyz")[0] == 503
        with broker:
            place(*small_cluster(), asks("before"), total=1)
        wait_until(lambda: http_get(port, "/readyz")[0] == 503)
        status = json.loads(http_get(port, "/rota/v1/status")[1])
        assert status["partitions"]["default"]["allocations"] == 1
        assert status["warnings"] == ["The log does not answer. This is the cluster as it was last seen."]
        with broker:
            place(asks("after"), total=2)
            assert up.stop() == 0
