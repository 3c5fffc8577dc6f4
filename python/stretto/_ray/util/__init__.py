"""`ray.util`, of which Stretto has only the annotations."""

from stretto._ray.util import annotations as annotations
from stretto._shared import ray_names

ray_names.complete(globals())
