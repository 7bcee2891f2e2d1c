"""A quick batch of generated programs. tests/random/compare.py runs a long one."""
import importlib.util
import shutil

import pytest

from harness import ROOT


@pytest.fixture
def compare():
    spec = importlib.util.spec_from_file_location("compare", ROOT / "tests" / "random" / "compare.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.compare


@pytest.mark.parametrize("first", [0, 10])
def test_agrees_with_mono_and_dotnet(sandbox, require, compare, first):
    peers = {name: [require(shutil.which(name), name)] for name in ("mono", "dotnet")}
    faults, _ = compare(sandbox, range(first, first + 10), peers)
    assert not faults
