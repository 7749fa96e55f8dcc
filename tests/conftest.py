import json

import pytest

from rul_nb.app.cli import main
from rul_nb.data.catalog import find_bearing


def pytest_runtest_setup(item):
    wanted = [("phm2012", "Bearing1_1"), ("ims", "Bearing2_1"), ("xjtu_sy", "Bearing1_1")]
    if item.get_closest_marker("recordings") and not all(find_bearing(*bearing) for bearing in wanted):
        pytest.skip("needs the recordings under RUL_NB_DATA")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("RUL_NB_CACHE", str(folder))
    return folder


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("RUL_NB_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its JSON."""

    def run(*words):
        capsys.readouterr()
        status = main([*map(str, words), "--json"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line and no result, and return that line."""

    def run(*words):
        capsys.readouterr()
        status = main(list(map(str, words)))
        printed = capsys.readouterr()
        assert status == 1 and not printed.out
        return printed.err.rstrip().rpartition("rul-nb: ")[2]

    return run


def pytest_ignore_collect(collection_path, config):
    """`-m gpu` imports no other test files, since a GPU machine may lack the packages that they need."""
    if config.getoption("markexpr") == "gpu" and collection_path.match("test_*.py"):
        return "mark.gpu" not in collection_path.read_text("utf-8") or None
