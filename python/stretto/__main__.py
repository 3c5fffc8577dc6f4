"""Runs a script that still says `import ray`, on Stretto, with no edit.

Usage: python -m stretto [OPTIONS] SCRIPT.py [ARGUMENTS...]
       python -m stretto [OPTIONS] -m MODULE [ARGUMENTS...]

  --num-cpus N   The CPUs that trials may use, in place of what is found or the script declares.
                 They may be more than the machine has.
  --num-gpus N   The same for GPUs.
"""

import os
import runpy
import sys
import types
from importlib.machinery import SourceFileLoader

from stretto._api import runtime
from stretto._shared import as_ray


def _run_script(path: str) -> None:
    """Unlike runpy, this leaves `sys.argv[0]` as it was typed, and the script as `__main__`."""
    if not path.endswith(".py"):
        runpy.run_path(path, run_name="__main__")
        return
    script, loader = types.ModuleType("__main__"), SourceFileLoader("__main__", path)
    vars(script).update(__file__=path, __loader__=loader, __cached__=None)
    code = loader.source_to_code(loader.get_data(path), path)
    sys.modules["__main__"] = script
    exec(code, vars(script))


def _take_options(words: list[str]) -> None:
    """Those after the script are the script's."""
    while words and words[0].startswith("--") and words[0] != "--help":
        flag, has_value, value = words.pop(0).partition("=")
        if flag not in ("--num-cpus", "--num-gpus"):
            sys.exit(f"There is no option {flag}.\n\n{__doc__}")
        if not has_value and words:
            value = words.pop(0)
        least = int(flag == "--num-cpus")
        if not value.isdecimal() or int(value) < least:
            sys.exit(f"{flag} takes a whole number from {least}, not {value!r}.")
        runtime.declared[flag.removeprefix("--num-")] = int(value)


def main() -> None:
    words = sys.argv[1:]
    _take_options(words)
    if words in (["-h"], ["--help"]):
        print(__doc__)
        return
    is_module = words[:1] == ["-m"] and len(words) > 1
    if not is_module and not (words and os.path.isfile(words[0])):
        sys.exit(f"There is no script {words[0]}.\n\n{__doc__}" if words else __doc__)
    as_ray.turn_on()
    paths = [as_ray.SITE, os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    sys.argv = words[is_module:]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
        _run_script(os.path.abspath(words[0]))


if __name__ == "__main__":
    main()
