import os
import shutil

import pytest

from testkit import corpora, letters
from testkit.daemon import Daemon
from testkit.next_hop import NextHop

collect_ignore = [] if corpora.FOLDER else ["model/test_real_mail.py"]


@pytest.fixture(scope="session", autouse=True)
def _away_from_real_mail(tmp_path_factory):
    """An empty file of the user's hides /etc/pyspamd, so no test reaches a live database."""
    home = tmp_path_factory.mktemp("home")
    (home / "config/pyspamd").mkdir(parents=True)
    (home / "config/pyspamd/pyspamd.yaml").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        for name in ("PYSPAMD_CONFIG", "PYSPAMD_DEBUG", "NOTIFY_SOCKET"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Makes daemons that have learned enough to refuse."""
    source = Daemon(tmp_path_factory.mktemp("source"), "maildir:unused")
    source.train(map(letters.ham, range(1000, 2300)), map(letters.spam, range(1000, 1300)))

    def daemon(next_hop, listener=None, **settings):
        folder = tmp_path_factory.mktemp("site")
        for path in source.folder.glob("mail.db*"):
            shutil.copy(path, folder)
        return Daemon(folder, next_hop, listener, **settings)

    return daemon


@pytest.fixture
def hop():
    with NextHop() as hop:
        yield hop


def _fail_if_skipped_in_ci(report):
    """Tests that need root or a program skip without it. In CI that would hide them."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped when CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
