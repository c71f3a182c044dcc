"""Whole sites that commit a7b9f81 wrote. bench/interop/first_release.py had it make them."""

import re
import subprocess
import tarfile

import pytest

from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from spamd.store.tables.imap_state import Role, open_imap_state
from spamd.training.maintenance import catch_up
from testkit.letters import ham, spam
from testkit.post import newsletter, tagged, written
from tests.store.make_stored import FOLDER

ANN, BOB = "ann@example.org", "bob@example.org"


@pytest.fixture(params=["sqlite", "postgresql"])
def pipeline(request, tmp_path):
    with tarfile.open(FOLDER / f"1-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    config = tmp_path / "pyspamd.yaml"
    if request.param == "postgresql":
        url = request.getfixturevalue("url")
        load = ["psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "ledger.sql", url]
        subprocess.run(load, check=True, capture_output=True)
        config.write_text(re.sub(r"postgresql://\S+", url, config.read_text()))
        catch_up(load_settings(config))
    with Pipeline(load_settings(config)) as pipeline:
        yield pipeline


def test_its_labels_history_correspondents_and_imap_state_are_whole(pipeline):
    assert tagged(pipeline, spam(200), ANN) and not tagged(pipeline, ham(200), ANN)
    assert tagged(pipeline, newsletter(0), BOB) and not tagged(pipeline, newsletter(0), ANN)
    assert pipeline.queries.count_labels(Query()) == 31
    [entry] = pipeline.queries.history(Query(sender="Hill Club", recipient="bob"))
    assert (entry.delivery.recipient, entry.label_by([BOB])) == ("sales@example.org", "spam")
    assert pipeline.queries.history(Query(user=ANN))[0].delivery.decision.action == "tag"
    known = pipeline.explain(written("office@example.org", "Hi", "Hi"), BOB)
    assert "correspondent:unknown" in known.facts.signals
    assert pipeline.check(written("a@denied.example", "Hi", "Hi")).reason == "deny-list"
    with open_imap_state(pipeline.queries.files, ANN, f"{ANN} 127.0.0.1") as state:
        assert state.mailbox.folders["Junk"].role is Role.JUNK
        assert [one.label for one in state.mailbox.tracked_messages.values()].count("spam") == 15
