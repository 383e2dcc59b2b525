import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.featurestore import Store
from citehop.jobs.cli import main

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def scholarly():
    """A small generated graph."""
    return generate(120, 1200, seed=1)


@pytest.fixture(scope="session")
def course_folder(scholarly, tmp_path_factory):
    """That graph in the course's layout, with 3,000 pairs to score. Do not write to it."""
    folder = tmp_path_factory.mktemp("course")
    scholarly.write_course_layout(folder, 3000)
    return folder


@pytest.fixture(scope="session")
def ingested(course_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("ingested") / "store"
    jobs.ingest(course_folder, store=path)
    return path


@pytest.fixture
def store(ingested, tmp_path):
    """A store of its own for each test, holding that graph and the pair set `test`."""
    return Store(shutil.copytree(ingested, tmp_path / "store"))


@pytest.fixture
def cli():
    """Runs the command line in this process, and checks the exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def loopback_only():
    """What to put before a command so that it has no network but loopback. Ray looks for cloud metadata services."""
    with_loopback_up = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        prefix = [*unshare, *with_loopback_up]
        if shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return None


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets beside the checkout; a test that asks for it skips without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder
