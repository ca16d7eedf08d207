"""The Kubernetes objects that Rota follows."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rota_shims.kubernetes.api import Api
from rota_shims.kubernetes.mirror import Mirror
from rota_shims.kubernetes.settings import CONFIG_MAPS, Settings

_CORE = "/api/v1"
_STORAGE = "/apis/storage.k8s.io/v1"


class Policies:
    """What administrators set: all that the webhook needs."""

    def __init__(self, namespace: str) -> None:
        # Each is followed by name, so that a role can grant these two and no other.
        self.config_maps = [
            Mirror(f"{_CORE}/namespaces/{namespace}/configmaps", fieldSelector=f"metadata.name={name}")
            for name in CONFIG_MAPS
        ]
        self.namespaces = Mirror(f"{_CORE}/namespaces")
        self.priority_classes = Mirror("/apis/scheduling.k8s.io/v1/priorityclasses")
        self.mirrors = [*self.config_maps, self.namespaces, self.priority_classes]

    def read_settings(self) -> Settings:
        """Raises InvalidSettings."""
        return Settings.of(item for mirror in self.config_maps for item in mirror.items.values())

    @asynccontextmanager
    async def followed(self, api: Api) -> AsyncIterator[None]:
        """Entered once every kind has been listed."""
        async with asyncio.TaskGroup() as group:
            watches = [group.create_task(mirror.follow(api)) for mirror in self.mirrors]
            for mirror in self.mirrors:
                await mirror.listed.wait()
            yield
            for watch in watches:
                watch.cancel()


class Cluster(Policies):
    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self.nodes = Mirror(f"{_CORE}/nodes")
        self.pods = Mirror(f"{_CORE}/pods")
        self.claims = Mirror(f"{_CORE}/persistentvolumeclaims")
        self.volumes = Mirror(f"{_CORE}/persistentvolumes")
        self.storage_classes = Mirror(f"{_STORAGE}/storageclasses")
        self.csi_nodes = Mirror(f"{_STORAGE}/csinodes")
        self.mirrors += [self.nodes, self.pods, self.claims, self.volumes, self.storage_classes, self.csi_nodes]
