import pytest

from tests.harness.studies import Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The results of the toy suite on one worker, with nothing going wrong."""
    study = Study(tmp_path_factory.mktemp("undisturbed"))
    study.run("--workers", 1)
    return study.results()
