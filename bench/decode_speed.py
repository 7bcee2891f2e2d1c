"""Decoding nettrace, beside Microsoft's TraceEvent library once that is warm."""
import shutil
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from support import Sandbox, compare, heading, program

from agent_client import Agent, Provider, counters_of
from stock_dotnet import Target, compile_for, runtime, tool_env, traceevent


def record(box: Sandbox, target: Target, providers: Sequence[Provider], work: Callable[[], object]) -> Path:
    path = box.dir / "trace.nettrace"
    client = Agent(box, target.process)
    connection, session = client.trace(*providers)
    with open(path, "wb") as file:
        copier = threading.Thread(target=shutil.copyfileobj, args=(connection.stream, file))
        copier.start()
        work()
        client.stop_tracing(session)
        copier.join()
    return path


def main() -> None:
    dotnet = runtime()
    if not dotnet or not traceevent():
        print("decode_speed: skipped, since .NET or TraceEvent is not installed", file=sys.stderr)
        return
    heading("Decoding nettrace with all fields")
    peer = compile_for(dotnet, Path(__file__).with_name("DecodeSpeed.cs").resolve(), traceevent())
    with Sandbox() as box:
        target = Target.start(box, dotnet, "jit=0", "gc=0", "threads=0", "series=500")
        meters = ("System.Diagnostics.Metrics", 2, 4, "SessionId=bench;Metrics=Demo.Meter;RefreshInterval=0.1")
        streams: dict[str, tuple[list[Provider], Callable[[], object]]] = {
            "small events": ([("Demo-Target", 0, 5, "")], lambda: target.ask("flood 300000")),
            "EventCounters": ([counters_of("System.Runtime", 0.005)], lambda: time.sleep(5)),
            "Meters": ([meters], lambda: time.sleep(5)),
        }
        for name, (providers, work) in streams.items():
            path = record(box, target, providers, work)
            ours = box.run(program("bench/decode_speed"), path).stdout.split()
            theirs = box.run(dotnet.host, peer, path, env=tool_env(), timeout=600).stdout.split()
            megabytes = path.stat().st_size / 1e6
            compare(f"{name}: {megabytes:.1f} MB, {ours[0]} events and {ours[1]} values "
                    f"(TraceEvent saw {theirs[0]} and {theirs[1]})", "MB/s",
                    {"pitchpipe": megabytes / float(ours[2]), "TraceEvent": megabytes / float(theirs[2])},
                    higher_is_better=True)


if __name__ == "__main__":
    main()
