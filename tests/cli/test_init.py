import os
import pwd
from pathlib import Path

import pytest

from spamd.config import load_settings, places


@pytest.fixture(autouse=True)
def _own_system(pyspamd, tmp_path, monkeypatch):
    monkeypatch.delenv("PYSPAMD_CONFIG")
    monkeypatch.setattr(places, "SYSTEM_CONFIG", tmp_path / "etc/pyspamd/pyspamd.yaml")
    monkeypatch.setattr(places, "SYSTEM_DATABASE", tmp_path / "var/pyspamd/pyspamd.db")
    monkeypatch.setattr(places, "SYSTEM_USER", "nobody")


def test_a_user_gets_files_that_later_commands_find(pyspamd, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    result = pyspamd("init")
    assert result.status == 0
    assert " pyspamd train --account" in result.out and " pyspamd serve" in result.out
    assert "senders.verify" in result.out and "\\n" not in result.out
    assert "#tagged_ham: 9" in (tmp_path / "config/pyspamd/pyspamd.yaml").read_text()
    database = load_settings(None).database
    assert database == tmp_path / "data/pyspamd/pyspamd.db"
    assert database.stat().st_mode & 0o777 == 0o600


def test_a_named_file_gets_its_database_beside_it(pyspamd, tmp_path):
    result = pyspamd("--config", "my site/p.yaml", "init")
    assert f"pyspamd --config '{tmp_path}/my site/p.yaml' serve" in result.out
    assert (tmp_path / "my site/pyspamd.db").exists()
    assert not places.SYSTEM_CONFIG.parent.exists()


def test_nothing_is_overwritten(pyspamd):
    pyspamd("--config", "site.yaml", "train", "--ham", "ham.mbox")
    assert pyspamd("--config", "site.yaml", "init").out.count("Kept") == 2
    assert Path("site.yaml").read_text() == "database: site/mail.db\n"
    assert "16 ham" in pyspamd("--config", "site.yaml", "status").out


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_root_leaves_only_files_that_the_daemon_can_use(pyspamd):
    umask = os.umask(0o077)
    try:
        assert "systemctl enable --now pyspamd" in pyspamd("init").out
        assert pyspamd("train", "--spam", "spam.mbox", "--ham", "ham.mbox").status == 0
        assert pyspamd("check", "good.eml").status == 0
    finally:
        os.umask(umask)
    assert places.SYSTEM_CONFIG.stat().st_mode & 0o777 == 0o644
    assert places.SYSTEM_CONFIG.parent.stat().st_mode & 0o777 == 0o755
    assert places.SYSTEM_DATABASE.exists()
    state = places.SYSTEM_DATABASE.parent
    for path in (state, *state.iterdir()):
        assert path.stat().st_uid == pwd.getpwnam("nobody").pw_uid
        assert path.stat().st_mode & 0o077 == 0
