"""What a trial's `spawn` or `forkserver` child has for `__main__`. It hides no script's name."""

from stretto._worker import spawned as _spawned

if __name__ == "__mp_main__":
    globals()["__getattr__"] = _spawned.set_up_child()
elif __name__ == "__main__":
    raise SystemExit("A trial tried to run its main script again, which would start another run.")
