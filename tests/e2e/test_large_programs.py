"""Programs with more members or types than the loader searches one by one."""
import pytest

from large_programs import PROGRAMS

SIZE = 100


@pytest.mark.parametrize("make", PROGRAMS, ids=lambda make: make.__name__)
def test_finds_every_member(sandbox, make):
    assert sandbox.run_managed(make(SIZE)).stdout == f"{SIZE}\n"
