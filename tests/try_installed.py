"""try_installed.py PREFIX: runs, watches, scrapes and pitches a program with the installed programs alone."""
import json
import sys
from pathlib import Path

from daemon_client import JIT_TOTALS, WORKER, fetch
from harness import Sandbox, compile_text, free_port


def main(programs: Path) -> None:
    with Sandbox() as box:
        address = f"127.0.0.1:{free_port()}"
        daemon = box.start(programs / "pitchpiped", "--listen", address)
        daemon.wait_for_output("is ready")
        worker = box.start_runtime(programs / "pitchpipe-run", compile_text("worker", WORKER))
        worker.wait_for_output("done")

        pitched = box.run(programs / "pitchpipe", "pitch", "-n", "worker", "--all", "--format", "json")
        report = json.loads(pitched.stdout)
        assert report["methods_pitched"] >= 40 and "asked for a full pitch" in daemon.error_output()
        assert f'{JIT_TOTALS[1]}{{pid="{worker.pid}"'.encode() in fetch(address, "/metrics").body
        worker.communicate("\n")
        first, second = worker.output().splitlines()
        assert first == second and worker.returncode == 0

        assert b"Dygraph" in fetch(address, "/dygraph.js").body
        assert daemon.stop() == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "bin")
