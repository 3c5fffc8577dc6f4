"""Start-up on 8 Slurm nodes, and one controller with 200 agents, on real Slurm daemons."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def in_job(nodes: int, script: str) -> str:
    """Runs a shell script as a batch job on all the nodes of a new cluster. Returns its output."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        Path(folder, "job").write_text(f"#!/bin/bash\nexport JOB_STARTED=$EPOCHREALTIME\n{script}")
        submit = f"sbatch -Q -N{nodes} -o out job; while squeue -h | grep -q .; do sleep 0.5; done"
        sandbox = [ROOT.parent / "tools" / "slurm-sandbox", "--nodes", str(nodes), "--gpus", "0"]
        subprocess.run([*sandbox, "--", "bash", "-c", submit], cwd=folder, check=True)
        return Path(folder, "out").read_text()


def figures(nodes: int, workload: str) -> dict[str, float]:
    output = in_job(nodes, f"{sys.executable} {ROOT}/workloads/{workload}.py")
    try:
        return dict(json.loads(output.splitlines()[-1]))
    except ValueError:
        sys.exit(f"{workload} failed:\n{output[-3000:]}")


def main() -> None:
    clock = "import os, time; print(time.time() - float(os.environ['JOB_STARTED']))"
    bare = f'srun {sys.executable} -c "{clock}"'
    rounds = [
        (figures(8, "first_trials")["seconds"], max(map(float, in_job(8, bare).split())))
        for _ in range(5)
    ]
    ours, floor = map(statistics.median, zip(*rounds, strict=True))
    print(f"Job start to a trial on each of 8 nodes: {ours:.2f} s; srun python: {floor:.2f} s")

    for nodes in (2, 200):
        found = figures(nodes, "many_agents")
        print(
            f"{nodes} agents, {found['rate']:.0f} reports a second: the driver uses "
            f"{found['cpu']:.1%} of a CPU; a report takes {found['median'] * 1e3:.2f} ms, and "
            f"{found['p99'] * 1e3:.2f} ms at the 99th percentile"
        )


if __name__ == "__main__":
    main()
