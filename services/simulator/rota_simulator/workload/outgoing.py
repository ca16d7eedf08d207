"""Gathers a simulated shim's entries into few requests, in the order in which they were made."""

from rota_schemas.records import (
    AddApplicationRequest,
    Allocation,
    AllocationRelease,
    AllocationReleasesRequest,
    RemoveApplicationRequest,
)
from rota_schemas.requests import AllocationRequest, ApplicationRequest, Request

MAX_ENTRIES = 500
"""In one request, which then fits the log."""

Entry = AddApplicationRequest | RemoveApplicationRequest | Allocation | AllocationRelease


class Outgoing:
    def __init__(self, rm_id: str) -> None:
        self._rm_id = rm_id
        self._requests: list[Request] = []
        self._entries: list[Entry] = []

    def __bool__(self) -> bool:
        return bool(self._requests)

    def add(self, entry: Entry) -> None:
        if not 0 < len(self._entries) < MAX_ENTRIES or type(entry) is not type(self._entries[0]):
            self._entries = []
            self._requests.append(self._request(entry, self._entries))
        self._entries.append(entry)

    def send(self, request: Request) -> None:
        self._entries = []
        self._requests.append(request)

    def take(self) -> list[Request]:
        requests, self._requests, self._entries = self._requests, [], []
        return requests

    def _request(self, first: Entry, entries: list) -> Request:  # type: ignore[type-arg]
        match first:
            case Allocation():
                return AllocationRequest(rmID=self._rm_id, allocations=entries)
            case AllocationRelease():
                releases = AllocationReleasesRequest(allocationsToRelease=entries)
                return AllocationRequest(rmID=self._rm_id, releases=releases)
            case AddApplicationRequest():
                return ApplicationRequest(rmID=self._rm_id, new=entries)
        return ApplicationRequest(rmID=self._rm_id, remove=entries)
