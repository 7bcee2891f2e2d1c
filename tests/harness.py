"""Finds the built programs, compiles C# and runs processes in private folders, for tests and benchmarks."""
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional, TypeVar, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PITCHPIPE_BUILD", ROOT / "build")).resolve()
WORKLOADS = ROOT / "tests" / "workloads"
PATIENCE = 60.0  # Seconds. Generous, since it is only ever used up by a failure.

Word = Union[str, int, float, Path]
Environment = Optional[Mapping[str, str]]
T = TypeVar("T")


def configured(variable: str) -> str:
    """The value that configure gave a variable of the Makefile."""
    makefile = BUILD / "Makefile"
    found = re.search(rf"^{variable} = (.*)$", makefile.read_text() if makefile.exists() else "", re.MULTILINE)
    return found[1] if found else ""


EMULATOR = configured("EMULATOR")  # Empty unless the programs are built for another CPU.
SANITIZER = "".join(re.findall(r"-fsanitize=(address|thread)", configured("CFLAGS")))  # Empty for none.
# For hosts written in Python, which cannot load a library built with a sanitizer.
LIBRARY = (ROOT / "build" if SANITIZER else BUILD) / ".libs" / "libpitchpipe.so"


def emulated(binary: Path) -> Path:
    """A script of the same name that becomes the emulator running the program."""
    script = BUILD / ".emulated" / binary.name
    script.parent.mkdir(exist_ok=True)
    draft = script.with_name(f"{binary.name}.{os.getpid()}")
    draft.write_text(f'#!/bin/sh\nexec {EMULATOR} {shlex.quote(str(binary))} "$@"\n')
    draft.chmod(0o755)
    return draft.replace(script)


def program(name: str) -> Path:
    """The path of a built program, given by its name or by its path in the build folder."""
    for candidate in (BUILD / name, *BUILD.glob(f"[!.]*/{name}")):
        if candidate.is_file():
            return emulated(candidate) if EMULATOR else candidate
    raise FileNotFoundError(f"{name} has not been built in {BUILD}")


def wait_for(condition: Callable[[], Optional[T]], what: str = "a condition", timeout: float = PATIENCE) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.05)
    return result


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def compile_text(name: str, text: str, flags: Sequence[str] = ()) -> Path:
    """Compiles C# to NAME.exe, once for each text and flags. The result also runs under `dotnet`."""
    folder = BUILD / "managed-cache" / hashlib.sha256(repr((name, text, *flags)).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    assembly = folder / (name + (".dll" if "-target:library" in flags else ".exe"))
    finished = folder / f"{name}.runtimeconfig.json"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            source = folder / f"{name}.cs"
            source.write_text(text)
            result = subprocess.run(["mcs", "-unsafe", "-optimize+", *flags, f"-out:{assembly}", str(source)],
                                    capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"mcs failed on {name}:\n{result.stdout}{result.stderr}")
            shutil.copy(WORKLOADS / "runtimeconfig.json", finished)
    return assembly


def compile_cs(source: Path, flags: Sequence[str] = ()) -> Path:
    """Compiles a C# file. A first line of the form `// mcs: FLAG...` adds flags."""
    text = source.read_text()
    first_line = text.partition("\n")[0]
    extra = first_line.split()[2:] if first_line.startswith("// mcs:") else []
    return compile_text(source.stem, text, [*extra, *flags])


def phases(methods: int = 5000) -> Path:
    """The generated pitching workload. Only the default size prints phases.expected."""
    text = subprocess.check_output([sys.executable, str(WORKLOADS / "gen-phases.py"), str(methods)], text=True)
    return compile_text("phases", text)


def workload(name: str) -> Path:
    return phases() if name == "phases" else compile_cs(WORKLOADS / f"{name}.cs")


class Process(subprocess.Popen[str]):
    """A background process in its own group. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command: list[str], log_stem: Path, **options: Any) -> None:
        self.stdout_path, self.stderr_path = log_stem.with_suffix(".out"), log_stem.with_suffix(".err")
        with open(self.stdout_path, "w") as out, open(self.stderr_path, "w") as err:
            defaults: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err}
            super().__init__(command, text=True, start_new_session=True, **{**defaults, **options})

    def output(self) -> str:
        return self.stdout_path.read_text(errors="replace")

    def error_output(self) -> str:
        return self.stderr_path.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], Optional[T]], what: str) -> T:
        """Like wait_for, but fails at once if the process ends first."""
        def check() -> Optional[T]:
            ended = self.poll() is not None
            result = condition()
            if ended and not result:
                raise RuntimeError(f"{self.args!r} ended with {self.returncode} before {what}:\n{self.error_output()}")
            return result
        return wait_for(check, what)

    def wait_for_output(self, text: str) -> None:
        self.wait_until(lambda: text in self.output() or text in self.error_output(), f"printing {text!r}")

    def send_line(self, line: str = "") -> None:
        assert self.stdin
        self.stdin.write(line + "\n")
        self.stdin.flush()

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        self.send_signal(signal_number)
        return self.wait(PATIENCE)

    def is_daemon(self) -> bool:
        return "/pitchpiped'" in repr(self.args)

    def end_in_order(self) -> None:
        """Signals the whole group, since a wrapper such as unshare passes nothing on."""
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGCONT)
            os.killpg(self.pid, signal.SIGTERM)
            self.wait(PATIENCE)

    def kill_group(self) -> None:
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.wait()


class Sandbox:
    """A private TMPDIR, scan directory and control socket. Closing it ends all that it started."""

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="pp-"))  # Short, since socket paths are limited.
        self.socket = self.dir / "control.sock"
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("PITCHPIPE_", "OTEL_", "LISTEN_", "NOTIFY_SOCKET", "JOURNAL_STREAM"))}
        self.env.update(TMPDIR=str(self.dir), PITCHPIPE_SCAN_DIR=str(self.dir), PITCHPIPE_SOCKET=str(self.socket),
                        LC_ALL="C.UTF-8")
        self.processes: list[Process] = []
        self.url = ""  # Of the daemon, once started.

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as in_reverse:
            in_reverse.callback(shutil.rmtree, self.dir)
            for process in self.processes:
                in_reverse.callback(process.kill_group)
                if SANITIZER and process.is_daemon():
                    in_reverse.callback(process.end_in_order)  # Leaks are looked for only at an exit.

    def start(self, *command: Word, env: Environment = None, **options: Any) -> Process:
        process = Process([str(word) for word in command], self.dir / f"process{len(self.processes)}",
                          env={**self.env, **(env or {})}, cwd=options.pop("cwd", self.dir), **options)
        self.processes.append(process)
        return process

    def run(self, *command: Word, env: Environment = None, check: bool = True, timeout: float = PATIENCE,
            input: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([str(word) for word in command], env={**self.env, **(env or {})}, input=input,
                                capture_output=True, text=True, errors="replace", timeout=timeout,
                                cwd=options.pop("cwd", self.dir), **options)
        if check and result.returncode:
            raise RuntimeError(f"{result.args} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def start_runtime(self, *command: Word, env: Environment = None) -> Process:
        """Starts a program with a diagnostics socket, ours or stock .NET's, and waits for the socket."""
        process = self.start(*command, env=env)
        process.wait_until(lambda: any(self.dir.glob(f"dotnet-diagnostic-{process.pid}-*")), "opening its socket")
        return process

    def start_managed(self, *arguments: Word, env: Environment = None) -> Process:
        return self.start_runtime(program("pitchpipe-run"), *arguments, env=env)

    def run_managed(self, *arguments: Word, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run(program("pitchpipe-run"), *arguments, **options)

    def start_daemon(self, *arguments: Word, env: Environment = None, wrapper: Sequence[str] = ()) -> Process:
        """Starts pitchpiped on a free loopback port, sets `url`, and waits until it listens."""
        port = free_port()
        daemon = self.start(*wrapper, program("pitchpiped"), "--listen", f"127.0.0.1:{port}", *arguments, env=env)

        def listening() -> bool:
            with socket.socket() as http, socket.socket(socket.AF_UNIX) as control:
                return http.connect_ex(("127.0.0.1", port)) == 0 and control.connect_ex(str(self.socket)) == 0
        daemon.wait_until(listening, "listening")
        self.url = f"http://127.0.0.1:{port}"
        return daemon

    def client(self, *arguments: Word, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run(program("pitchpipe"), *arguments, **options)

    def client_json(self, *arguments: Word) -> Any:
        return json.loads(self.client(*arguments, "--format", "json").stdout)
