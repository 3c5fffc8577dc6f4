"""The `stretto` command's way to a Ray cluster; see src/fleet/helper_launcher.h."""

import sys

from stretto import _core
from stretto._cluster.ray_launcher import RayLauncher, connect

if __name__ == "__main__":
    try:
        connect(sys.argv[1])
    except (ImportError, ConnectionError) as error:
        sys.exit(str(error))
    _core.serve_launcher(RayLauncher(needs_are_known=True))
