import shutil
from contextlib import ExitStack

import pytest
import yaml

from spamd.config import load_settings
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit import letters
from testkit.dns import Dns
from tests.senders.mail import proven

TRUSTING = {"trusted_authserv_ids": ["MX.example.org"]}


def _settings(folder, **keys):
    (folder / "pyspamd.yaml").write_text(
        yaml.safe_dump({"database": "mail.db", "starter": False} | keys)
    )
    return load_settings(folder / "pyspamd.yaml")


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    folder = tmp_path_factory.mktemp("school")
    with Pipeline(_settings(folder, senders=TRUSTING)) as pipeline:
        pipeline.trainer.add_labels(
            LabelledMessage(proven(f"{label}{number}@{label}{number}.example", number, like), label)
            for number in range(1000, 1040)
            for label, like in ((Label.HAM, letters.ham), (Label.SPAM, letters.spam))
        )
    return folder


@pytest.fixture
def site(school, tmp_path):
    """Makes a trained filter that trusts mx.example.org. Keywords are keys under `senders`."""
    for path in school.glob("mail.db*"):
        shutil.copy(path, tmp_path)
    with ExitStack() as opened:

        def pipeline(other=None, **senders):
            settings = _settings(tmp_path, senders=TRUSTING | senders, **(other or {}))
            return opened.enter_context(Pipeline(settings))

        yield pipeline


@pytest.fixture
def dns():
    """With the records of Anna's domain."""
    with Dns() as server:
        server.publish_keys("bergwerk.example")
        server.add("bergwerk.example", "TXT", "v=spf1 include:_spf.bergwerk.example -all")
        server.add("_spf.bergwerk.example", "TXT", "v=spf1 mx:bergwerk.example -all")
        server.add("bergwerk.example", "MX", "10 out.bergwerk.example.")
        server.add("out.bergwerk.example", "A", "203.0.113.9")
        server.add("_dmarc.bergwerk.example", "TXT", "v=DMARC1; p=reject")
        yield server
