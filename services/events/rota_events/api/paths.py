"""Names in URL paths. A name may hold any character, a slash too, so routes match the path still escaped."""

from urllib.parse import quote, unquote

from starlette.convertors import Convertor, register_url_convertor
from starlette.types import ASGIApp, Receive, Scope, Send


class _Escaped(Convertor[str]):
    def __init__(self, regex: str) -> None:
        self.regex = regex  # type: ignore[misc]

    def convert(self, value: str) -> str:
        return unquote(value)


register_url_convertor("name", _Escaped("[^/]+"))
register_url_convertor("rest", _Escaped(".+"))


class KeepEscaped:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        parts = scope["raw_path"].decode(errors="replace").partition("?")[0].split("/")
        await self._app({**scope, "path": "/".join(quote(unquote(part), safe="") for part in parts)}, receive, send)
