"""The HTTP server of the shim and of the webhook, with the probes that both have."""

import ssl
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from rota_schemas.errors import RotaError

_MAX_BODY = 8 << 20  # an object and its old version, each as large as the API server takes


@asynccontextmanager
async def serving(
    host: str,
    port: int,
    unready: Callable[[], str],
    routes: Iterable[web.RouteDef] = (),
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[None]:
    """`unready` gives the reason that /readyz fails, if it does."""

    async def probe(request: web.Request) -> web.Response:
        reason = unready() if request.path == "/readyz" else ""
        return web.Response(status=503 if reason else 200, text=f"{reason or 'ok'}\n")

    app = web.Application(client_max_size=_MAX_BODY)
    app.add_routes([web.get("/healthz", probe), web.get("/readyz", probe), *routes])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
    except OSError as error:
        raise RotaError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    try:
        yield
    finally:
        await runner.cleanup()
