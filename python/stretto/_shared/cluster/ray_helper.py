"""Talks to a Ray cluster for a driver that cannot import Ray; see src/fleet/helper_launcher.h."""

import json
import subprocess
import sys

from stretto import _core
from stretto._shared import as_ray
from stretto._shared.cluster import ray_launcher


def command(address: str, task: str) -> list[str]:
    """`task` is "total", or what to reserve: "all", or what is "known" to be needed."""
    return [sys.executable, "-m", __name__, address, task]


def total(address: str) -> dict[str, float]:
    asked = subprocess.run(command(address, "total"), capture_output=True, text=True, check=False)
    if asked.returncode:
        raise ConnectionError(asked.stderr[-2000:])
    return dict(json.loads(asked.stdout.splitlines()[-1]))


def main(address: str, task: str = "known") -> None:
    as_ray.turn_off()
    try:
        ray_launcher.connect(address)
    except (ImportError, ConnectionError) as error:
        sys.exit(str(error))
    if task == "total":
        print(json.dumps(ray_launcher.total()))
    else:
        _core.serve_launcher(ray_launcher.RayLauncher(needs_are_known=task == "known"))


if __name__ == "__main__":
    main(*sys.argv[1:])
