"""Stock .NET for tests and benchmarks: the runtimes and tools that scripts/install-dotnet-tools provides."""
import fcntl
import hashlib
import json
import os
import select
import shutil
import subprocess
import termios
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from harness import BUILD, PATIENCE, ROOT, Environment, Process, Sandbox, Word

INSTALLED = BUILD / "dotnet"
CAPTURES = ROOT / "tests" / "captures"
SDK_MAJOR = 11


@dataclass(frozen=True)
class Runtime:
    major: int
    root: Path
    framework: Path

    @property
    def host(self) -> Path:
        return self.root / "dotnet"

    @property
    def env(self) -> dict[str, str]:
        # .NET 3.1 does not know current ICU versions.
        return {"DOTNET_ROOT": str(self.root), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": str(int(self.major < 6))}


def runtime(major: int = SDK_MAJOR) -> Optional[Runtime]:
    """The runtime of that major version: the one on PATH, or an installed older one."""
    on_path = shutil.which("dotnet")
    roots = [Path(on_path).resolve().parent] if on_path else []
    for root in (*roots, *INSTALLED.resolve().glob("runtime-*/lib/dotnet")):
        for framework in root.glob(f"shared/Microsoft.NETCore.App/{major}.*"):
            return Runtime(major, root, framework)
    return None


def tool(name: str) -> Optional[Path]:
    """dotnet-counters or dotnet-trace. Run it with tool_env()."""
    path = INSTALLED / "tools" / name
    return path if path.exists() and runtime() else None


def tool_env() -> dict[str, str]:
    """A tool is a .NET process too; this keeps it from showing up as one to watch."""
    sdk = runtime()
    return {**(sdk.env if sdk else {}), "DOTNET_ROLL_FORWARD": "Major", "DOTNET_EnableDiagnostics": "0"}


def traceevent() -> list[Path]:
    """The TraceEvent library and what it needs, as references for compile_for(); empty if not installed."""
    return sorted(INSTALLED.glob("traceevent/Microsoft.*.dll"))


def compile_for(target: Runtime, source: Path, references: Sequence[Path] = ()) -> Path:
    """Compiles C# with the SDK's compiler against that runtime's own libraries, once for each input."""
    sdk = runtime()
    assert sdk, "the .NET SDK is not on PATH"
    key = hashlib.sha256(repr((source.read_text(), target.framework, *references)).encode()).hexdigest()[:16]
    folder = BUILD / "dotnet-cache" / key
    folder.mkdir(parents=True, exist_ok=True)
    assembly, finished = folder / f"{source.stem}.dll", folder / f"{source.stem}.runtimeconfig.json"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            defines = ["CORECLR", *["JITINFO", "METER"] * (target.major >= 6), *["UPDOWN"] * (target.major >= 8)]
            libraries = [*target.framework.glob("System*.dll"), target.framework / "netstandard.dll", *references]
            result = subprocess.run(
                [sdk.host, next(sdk.root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-optimize",
                 f"-define:{';'.join(defines)}", f"-out:{assembly}", *(f"-r:{path}" for path in libraries), source],
                env=tool_env(), capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"csc failed on {source}:\n{result.stdout}{result.stderr}")
            for reference in references:
                shutil.copy(reference, folder)
            framework = {"name": "Microsoft.NETCore.App", "version": target.framework.name}
            finished.write_text(json.dumps({"runtimeOptions": {"framework": framework}}))
    return assembly


def publish_single_file(sdk: Runtime, source: Path) -> Optional[Path]:
    """A self-contained single-file application, or None if the packages for one cannot be had."""
    key = hashlib.sha256(repr((source.read_text(), sdk.framework, "single")).encode()).hexdigest()[:16]
    folder = BUILD / "dotnet-cache" / key
    application = folder / "out" / source.stem
    if not application.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder)
        properties = {"OutputType": "Exe", "TargetFramework": f"net{sdk.major}.0", "DefineConstants": "JITINFO",
                      "PublishSingleFile": "true", "SelfContained": "true", "NuGetAudit": "false",
                      "EnableSingleFileAnalyzer": "false", "DisableTransitiveFrameworkReferenceDownloads": "true"}
        settings = "".join(f"<{name}>{setting}</{name}>" for name, setting in properties.items())
        (folder / f"{source.stem}.csproj").write_text(
            f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{settings}</PropertyGroup></Project>')
        subprocess.run([sdk.host, "publish", "--disable-build-servers", "--output", "out"], cwd=folder,
                       env={**os.environ, **tool_env(), "DOTNET_CLI_TELEMETRY_OPTOUT": "1"})
    return application if application.exists() else None


def run_until_shown(box: Sandbox, command: Sequence[Word], *texts: str) -> None:
    """Runs a tool on a terminal of its own until it has shown all the texts."""
    terminal, far_end = os.openpty()
    termios.tcsetwinsize(far_end, (200, 160))
    process = box.start(*command, env={**tool_env(), "TERM": "xterm"}, stdin=far_end, stdout=far_end)
    os.close(far_end)
    shown, deadline = b"", time.monotonic() + PATIENCE
    with open(terminal, "r+b", buffering=0) as screen:
        while not all(text.encode() in shown for text in texts):
            if not select.select([screen], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError(f"{command} showed only {shown[-2000:]!r}")
            try:
                shown += screen.read(65536)
            except OSError as error:
                raise RuntimeError(f"{command} ended after {shown[-2000:]!r}: {process.error_output()}") from error
            if shown.endswith(b"\x1b[6n"):  # It asks where the cursor is, and waits.
                screen.write(b"\x1b[1;1R")
        process.kill_group()


class Target:
    """A running captures/Target.cs, whose header comment lists its arguments and commands."""

    IDLE = ("jit=0", "gc=0", "threads=0", "ticks=0")
    # With tiers off, a process that does nothing compiles nothing.
    STEADY = {"DOTNET_TieredCompilation": "0"}

    def __init__(self, process: Process) -> None:
        self.process, self.pid = process, process.pid

    @classmethod
    def start(cls, box: Sandbox, on: Runtime, *arguments: str, env: Environment = None,
              wrapper: Sequence[str] = ()) -> "Target":
        assembly = compile_for(on, CAPTURES / "Target.cs")
        process = box.start(*wrapper, on.host, assembly, *arguments, env={**on.env, **(env or {})})
        process.wait_for_output("ready")
        return cls(process)

    def ask(self, line: str) -> Any:
        replies = self.process.output().count("\n")
        self.process.send_line(line)
        self.process.wait_until(lambda: self.process.output().count("\n") > replies, f"answering {line!r}")
        return json.loads(self.process.output().splitlines()[replies])

    def totals(self) -> Any:
        """Its own figures. Giving them compiles code at first, so this asks until they stand still."""
        previous, latest = self.ask("totals"), self.ask("totals")
        for _ in range(20):
            if previous.get("jit_methods") == latest.get("jit_methods"):
                break
            previous, latest = latest, self.ask("totals")
        return latest
