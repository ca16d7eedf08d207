"""YuniKorn's REST API, /ws/v1, with its field names, omissions and errors."""

from fastapi import APIRouter

from rota_events.api.yunikorn import applications, cluster, configuration, events, queues, usage

router = APIRouter(tags=["YuniKorn"])
for _part in (cluster, queues, applications, usage, configuration, events):
    router.include_router(_part.router)
