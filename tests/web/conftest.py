import shutil

import pytest

from spamd.config import Settings
from spamd.pipeline import Pipeline
from testkit.post import founding
from tests.web.rig import Page


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    folder = tmp_path_factory.mktemp("school")
    with Pipeline(Settings(database=folder / "mail.db")) as pipeline:
        pipeline.trainer.add_labels(founding())
    return folder


@pytest.fixture
def folder(school, tmp_path):
    """It holds a trained database."""
    shutil.copytree(school, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def page(folder):
    return Page(folder)
