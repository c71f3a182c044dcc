import pytest

from testkit import postgres as postgres_rig
from testkit.sites import Host
from tests.cli.conftest import pyspamd, trained  # noqa: F401


@pytest.fixture
def site(tmp_path):
    return Host(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    if not postgres_rig.AVAILABLE:
        pytest.skip("needs PostgreSQL")
    with postgres_rig.Postgres() as server:
        yield server


@pytest.fixture
def url(postgres):
    return postgres.create()


@pytest.fixture
def hosts(url, tmp_path):
    return [Host(tmp_path / name, url) for name in "abc"]
