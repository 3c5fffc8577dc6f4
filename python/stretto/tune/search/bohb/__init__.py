from stretto._shared import ray_names as _ray_names
from stretto.tune.search.bohb.bohb_search import TuneBOHB

__all__ = ["TuneBOHB"]
_ray_names.complete(globals())
