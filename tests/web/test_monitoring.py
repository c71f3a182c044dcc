import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spamd.config import load_settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from spamd.types import LabelledMessage
from testkit.browser import Client
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam
from testkit.next_hop import NextHop
from testkit.talk import send
from testkit.waiting import eventually, free_port
from tests.web.rig import ANNA, Page

ROOT = Path(__file__).parents[2]


@pytest.fixture
def hop():
    with NextHop() as hop:
        yield hop


def watched(folder, hop, web=None, **settings):
    address = f"127.0.0.1:{free_port()}"
    daemon = Daemon(folder, hop.url, web={"address": address} | (web or {}), **settings)
    return daemon, Client(f"http://{address}")


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics")[1])
    return {
        (one.name.removeprefix("pyspamd_"), *one.labels.values()): one.value
        for family in families
        for one in family.samples
    }


def test_counts_are_summed_over_workers_and_outlast_them(folder, hop):
    daemon, client = watched(folder, hop, workers=2)
    with daemon:
        workers = daemon.pids("worker")
        for asleep, letter in zip(workers, (ham, spam), strict=True):  # so that each has some
            os.kill(asleep, signal.SIGSTOP)
            try:
                with ThreadPoolExecutor(4) as pool:
                    list(pool.map(lambda one: send(daemon.port, one), map(letter, range(100, 110))))
            finally:
                os.kill(asleep, signal.SIGCONT)
        with Pipeline(load_settings(daemon.config)) as pipeline:
            eventually(lambda: len(pipeline.queries.history(Query())) == 20)
            pipeline.trainer.add_labels(
                [LabelledMessage(ham(100), Label.SPAM), LabelledMessage(ham(101), Label.HAM)]
            )
        os.kill(workers[0], signal.SIGKILL)
        daemon.wait_for_log("was killed")
        [page] = daemon.pids("web")
        daemon.reload(pass_through=True)
        eventually(lambda: not {page, *workers} & set(daemon.pids()))
        send(daemon.port, ham(200))
        expected = {
            ("messages_total", "ham"): 10,
            ("messages_total", "spam"): 10,
            ("unscored_total", "pass-through"): 1,
            ("outcomes_total", "delivered"): 21,
            ("delay_seconds_bucket", "30.0"): 21,
            ("delay_seconds_count",): 21,
            ("process_deaths_total", "worker"): 1,
            ("process_deaths_total", "web"): 0,
            ("workers",): 2,
            ("recent_corrections", "spam"): 1,
            ("recent_corrections", "ham"): 0,
        }
        eventually(lambda: expected.items() <= metrics(client).items(), 10, lambda: metrics(client))
        assert not re.search(r"@|example|127\.0|/tmp", client.get("/metrics")[1])
        assert "pass_through" in json.loads(client.get("/health")[1])["notes"][0]
    assert not daemon.pids() and "too long" not in daemon.log


def test_mail_does_not_depend_on_the_page(folder, hop):
    daemon, client = watched(folder, hop)
    with daemon:
        assert client.get("/health")[0] == 200
        [page] = daemon.pids("web")
        assert os.getpriority(os.PRIO_PROCESS, page) > os.getpriority(os.PRIO_PROCESS, 0)
        os.kill(page, signal.SIGSTOP)
        try:
            assert send(daemon.port, ham(100)).startswith(b"250")
        finally:
            os.kill(page, signal.SIGKILL)
        assert metrics(client)["process_deaths_total", "web"] == 1
        daemon.reload(web={})
        eventually(lambda: not daemon.pids("web"))
        # Reset, if the supervisor has yet to close the port.
        with pytest.raises(OSError, match=r"refused|reset"):
            client.get("/health")


def test_health_fails_on_a_damaged_database(tmp_path, hop):
    (tmp_path / "mail.db").write_bytes(b"not a database" * 1000)
    daemon, client = watched(tmp_path, hop)
    with daemon:
        status, text = client.get("/health")
        assert status == 503 and len(json.loads(text)["faults"]) == 2 and "mail.db" not in text
        found = metrics(client)
        assert [found[f"{part}_up",] for part in ("writer", "model", "database")] == [0, 0, 0]
        assert client.get("/")[0] == 401


def test_a_stuck_worker_fails_the_health_check_and_is_replaced(folder, hop):
    daemon, client = watched(folder, hop)
    (folder / "sitecustomize.py").write_text(
        "from spamd.daemon import metrics, watchdog\n"
        "metrics.SILENT_SECONDS, watchdog.STUCK_SECONDS = 1.5, 4\n"
    )
    daemon.environment |= {"PYTHONPATH": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    with daemon:
        eventually(lambda: client.get("/health")[0] == 200)
        [worker] = daemon.pids("worker")
        os.kill(worker, signal.SIGSTOP)
        eventually(lambda: "No worker" in client.get("/health")[1])
        daemon.wait_for_log(f"worker {worker} is stuck")
        assert send(daemon.port, ham(100)).startswith(b"250")
        eventually(lambda: client.get("/health")[0] == 200)


def test_systemd_is_reassured_while_the_supervisor_turns(tmp_path, hop):
    daemon = Daemon(tmp_path, hop.url)
    daemon.environment |= {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "300000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(30)
        with daemon:
            assert [systemd.recv(99) for _ in range(16)].count(b"WATCHDOG=1") >= 15
    assert "\nWatchdogSec=" in (ROOT / "systemd/pyspamd.service").read_text()


def test_json_logs(folder, hop):
    daemon = Daemon(folder, hop.url, log_format="json")
    daemon.launch()
    try:
        daemon.wait_for_log('"message": "ready"')
        send(daemon.port, spam(100), sender=b'FROM:<"a \\"b\x7f"@example.net>')
    finally:
        daemon.stop()
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert all({"time", "level", "pid", "message"} <= set(line) for line in lines)
    [mail] = [line for line in lines if line["message"] == "mail"]
    assert mail["id"] == result(hop.messages[0].data)["id"] and mail["verdict"] == "spam"
    assert mail["size"] == len(spam(100)) and mail["probability"] > 0.9
    assert '"b\x7f' in mail["from"] and "\x7f" not in daemon.log


def test_the_daemon_sends_the_digest_and_does_not_tag_it(folder, hop):
    Page(folder).deliver([spam(100)], ANNA, ago=4 * 3600)
    daemon, _ = watched(folder, hop)
    digest = {"users": [ANNA], "sender": "spam@example.org"}
    digest |= {"server": hop.url}
    digest |= {"hour": time.localtime(time.time() - 2 * 3600).tm_hour}
    daemon.configure(web=daemon.settings["web"] | {"digest": digest})
    with daemon:
        daemon.wait_for_log("digest sent")
        send(daemon.port, hop.messages[0].data)
    [_, received] = hop.messages
    assert result(received.data)["reason"] == "notice" and b"/enter/" in received.data


def test_the_alerts_and_the_manual_name_the_metrics_that_there_are(page):
    text = page.app.test_client().get("/metrics").text
    served = set(re.findall(r"# TYPE (\w+)", text))
    alerts, manual = (
        set(re.findall(r"pyspamd_\w+", (ROOT / path).read_text()))
        for path in ("config/prometheus-alerts.yaml", "docs/monitoring.md")
    )
    assert alerts <= served == manual


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")
def test_prometheus_accepts_the_metrics_and_the_alerts_fire(page):
    text = page.app.test_client().get("/metrics").data
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/web/alerts.yaml"], check=True)
