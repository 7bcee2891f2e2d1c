"""Each tests/managed/NAME.cs prints NAME.expected, however its code is compiled and pitched."""
import pytest

from harness import EMULATOR, ROOT, compile_cs

MODES = {
    "default": [],
    "stress": ["--pitch-stress"],
    "baseline": ["--tier", "baseline"],
    "optimized": ["--tier", "optimized"],
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", sorted((ROOT / "tests" / "managed").glob("*.cs")), ids=lambda path: path.stem)
def test_prints_what_is_expected(sandbox, source, mode):
    if EMULATOR and source.stem == "processes":
        pytest.skip("qemu-user makes vfork a fork, so posix_spawn cannot report a missing program")
    result = sandbox.run_managed(*MODES[mode], compile_cs(source))
    assert result.stdout == source.with_suffix(".expected").read_text()
