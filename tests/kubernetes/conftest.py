import pytest

from tests.kubernetes.site import Site


@pytest.fixture
def site(control_plane, kafka, tmp_path):
    """An empty cluster and an empty log. The test starts the services."""
    with Site(control_plane, tmp_path, kafka) as empty:
        yield empty


@pytest.fixture(scope="module")
def _running(control_plane, kafka, tmp_path_factory):
    with Site(control_plane, tmp_path_factory.mktemp("site"), kafka) as shared:
        shared.core()
        shared.shim().wait_for("scheduling")
        yield shared


@pytest.fixture
def live(_running):
    """An empty cluster on which a core and a shim already run. A module uses this or `site`, never both."""
    yield _running
    _running.api.clear()
    _running.expect_use({})
