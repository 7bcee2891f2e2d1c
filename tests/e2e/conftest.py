"""Fixtures of the end-to-end tests. The helpers behind them are in tests/harness.py."""
import os
import re
import signal

import pytest

from harness import ROOT, SANITIZER, Sandbox
from stock_dotnet import SDK_MAJOR, runtime


def pytest_collection_modifyitems(items):
    """Skips the tests that cannot work under this build's sanitizer."""
    lines = (ROOT / "tests/sanitizers/unsuited.txt").read_text().splitlines()
    for sanitizers, name, reason in (line.split(None, 2) for line in lines if line and line[0] != "#"):
        for item in items:
            if SANITIZER in sanitizers.split(",") and name in item.nodeid:
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def named_reports(request, monkeypatch):
    """Puts the test's name in the names of the sanitizers' reports."""
    name = re.sub(r"\W", "_", request.node.name)[:100]
    for variable in {"ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"} & os.environ.keys():
        monkeypatch.setenv(variable, os.environ[variable].replace("/report:", f"/{name}:"))


@pytest.fixture
def sandbox():
    """A private TMPDIR, scan directory and control socket; what it starts is ended after the test."""
    with Sandbox() as box:
        yield box
        for process in box.processes:  # pytest shows this only for a test that failed.
            print(f"--- {process.args} ({process.poll()})\n{process.output()[-2000:]}{process.error_output()[-4000:]}")


@pytest.fixture
def require():
    """require(found, what) skips the test when something is missing, or fails it under CI=true."""
    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
        return found
    return check


@pytest.fixture
def dotnet_version(require):
    """dotnet_version(major) gives that runtime. A missing older one skips the test, even under CI=true."""
    def find(major=SDK_MAJOR):
        if major == SDK_MAJOR:
            return require(runtime(), f".NET {major}")
        return runtime(major) or pytest.skip(f".NET {major} is not installed")
    return find


@pytest.fixture
def dotnet(dotnet_version):
    return dotnet_version()


@pytest.fixture(autouse=True, scope="session")
def default_signals():
    """A suite started in the background inherits ignored signals, and would hand them on to what it tests."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
