import shutil
import tempfile
from pathlib import Path

import pytest

from testkit.next_hop import NextHop
from testkit.spamc import spamc_daemon


@pytest.fixture(scope="module")
def site():
    """Unlike pytest's folders, this is open to other users, and short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="pyspamd-site-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def daemon(site):
    with spamc_daemon(site) as daemon:
        yield daemon


@pytest.fixture
def down(daemon):
    daemon.stop()
    yield
    if daemon.process.poll() is not None:
        daemon.start()


@pytest.fixture(scope="module")
def mailboxes():
    with NextHop(offers=("8BITMIME", "PIPELINING")) as hop:  # no size limit
        yield hop
