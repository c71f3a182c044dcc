"""The message comes out whole, or the exit status is 75."""

import asyncio
import os
import socket
import threading
from pathlib import Path

import pytest

from spamd.config import load_settings
from spamd.delivery.notices import send_notice
from spamd.model.model import RECIPE
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from testkit.command import pyspamd_filter as run
from testkit.letters import ham, result, spam, unmarked
from testkit.next_hop import NextHop
from testkit.sites import Host
from testkit.spamc import FORGED, spamc_daemon


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with spamc_daemon(tmp_path_factory.mktemp("site")) as daemon:
        yield daemon


def test_the_daemon_scores_and_nothing_heavy_is_loaded(daemon):
    assert unmarked(run(daemon.config, FORGED + ham()).stdout) == ham()
    done = run(daemon.config, spam(), "--user=anna", python=["-X", "importtime"])
    assert (done.returncode, unmarked(done.stdout)) == (0, spam())
    daemon.wait_for_log(f"id={result(done.stdout)['id']} .*verdict=spam .*to=anna ")
    loaded = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "socket" in loaded
    assert not loaded & {"click", "numpy", "yaml", "msgspec", "sqlite3", "asyncio"}


@pytest.mark.parametrize(
    "message",
    [b"Subject: no body", b"\nno headers\n\n\0\xff", b"A: b\n\nmixed\r\n\r\nends\r", b"plain text"],
)
def test_odd_messages_come_out_whole(daemon, message):
    done = run(daemon.config, message)
    assert done.returncode == 0 and done.stdout.endswith(message)
    assert done.stdout.count(b"X-Pyspamd-Result") == 1


@pytest.mark.parametrize("running", [True, False], ids=["daemon", "no daemon"])
def test_our_own_notice_passes_as_it_is_and_its_seal_helps_no_other_mail(daemon, tmp_path, running):
    config = (daemon if running else spamc_daemon(tmp_path)).config
    settings = load_settings(config)
    with NextHop() as hop, Pipeline(settings) as pipeline:
        signer = pipeline.signer
        assert asyncio.run(send_notice(hop.url, signer, spam(1), "anna@example.org")).accepted
        notice = hop.messages[0].data
    assert run(config, notice).stdout == notice
    assert result(run(config, notice.replace(spam(1), spam(2))).stdout)["verdict"] == "spam"


def test_a_changed_configuration_is_noticed(daemon, tmp_path):
    config = tmp_path / "p.yaml"
    config.write_text(f"database: {daemon.folder}/mail.db\n")
    assert result(run(config, spam()).stdout)["verdict"] == "spam"
    config.write_text("database: other.db\nstarter: false\n")
    assert result(run(config, spam()).stdout)["reason"] == "untrained"


@pytest.mark.parametrize("text", ["databse: x\n", "database: p.yaml\n"], ids=["config", "database"])
def test_trouble_of_ours_leaves_the_message_unscored(tmp_path, text):
    (config := tmp_path / "p.yaml").write_text(text + "#" * 200)
    done = run(config, FORGED + spam())
    assert (done.returncode, unmarked(done.stdout)) == (0, spam())
    assert result(done.stdout)["reason"] == "error" and b"p.yaml" in done.stderr


def test_half_an_answer_is_not_believed(tmp_path):
    def answer():
        with server.accept()[0] as client:
            while not client.recv(65536).endswith(ham()[-20:]):
                pass
            client.sendall(b"SPAMD/1.1 0 EX_OK\r\nContent-length: 300\r\n\r\nX-Spam-Status: No")

    with socket.create_server(("127.0.0.1", 0)) as server:
        listener = f"{{protocol: spamc, address: '127.0.0.1:{server.getsockname()[1]}'}}"
        (config := tmp_path / "p.yaml").write_text(f"database: m.db\nlisteners: [{listener}]")
        (thread := threading.Thread(target=answer, daemon=True)).start()
        done = run(config, ham())
        thread.join(5)
    assert not thread.is_alive()
    assert (done.returncode, unmarked(done.stdout)) == (0, ham())


def test_every_failure_is_75(daemon):
    assert run(daemon.config, b"").returncode == 75
    assert run(daemon.config, ham(), "--usr", "anna").returncode == 75
    with Path("/dev/full").open("wb") as full:
        assert run(daemon.config, ham(), stdout=full).returncode == 75
    reader, writer = os.pipe()
    os.close(reader)
    assert run(daemon.config, ham(), stdout=writer).returncode == 75
    os.close(writer)


def test_with_no_daemon_the_history_is_kept(tmp_path):
    config = spamc_daemon(tmp_path).config
    id = result(run(config, spam(), "--user", "anna").stdout)["id"]
    with Pipeline(load_settings(config)) as pipeline:
        [entry] = pipeline.queries.history(Query(id=id))
        assert pipeline.queries.recall(id)
    assert (entry.delivery.user, entry.delivery.decision.action) == ("anna", "tag")


def test_with_no_daemon_a_change_of_tokens_is_learned_once(tmp_path):
    site = Host(tmp_path)
    config = spamc_daemon(tmp_path).config
    site.rows("UPDATE site SET recipe = 'older'")
    site.files.model_file.unlink()
    assert result(run(config, spam()).stdout)["verdict"] == "spam"
    assert site.rows("SELECT recipe FROM site") == [(RECIPE,)]
