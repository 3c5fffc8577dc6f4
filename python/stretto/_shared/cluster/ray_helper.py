"""Talks to a Ray cluster, through a helper process if `import ray` gives Stretto in this one.

The command always uses the helper; see src/fleet/helper_launcher.h.
"""

import json
import subprocess
import sys

from stretto import _core
from stretto._shared import as_ray
from stretto._shared.cluster import ray_launcher


def _command(address: str) -> list[str]:
    return [sys.executable, "-m", __name__, address]


def make_launcher(address: str) -> object:
    """Returns a launcher, or the command of a helper that serves one."""
    return _command(address) if as_ray.is_on() else ray_launcher.RayLauncher()


def total(address: str) -> dict[str, float]:
    if not as_ray.is_on():
        return ray_launcher.total()
    asked = subprocess.run(
        [*_command(address), "total"], capture_output=True, text=True, check=False
    )
    if asked.returncode:
        raise ConnectionError(asked.stderr[-2000:])
    return dict(json.loads(asked.stdout.splitlines()[-1]))


def main(address: str, task: str = "launch") -> None:
    as_ray.turn_off()
    try:
        ray_launcher.connect(address)
    except (ImportError, ConnectionError) as error:
        sys.exit(str(error))
    if task == "total":
        print(json.dumps(ray_launcher.total()))
    else:
        _core.serve_launcher(ray_launcher.RayLauncher())


if __name__ == "__main__":
    main(*sys.argv[1:])
