import os

from stretto import _core

PROGRAM = os.path.join(os.path.dirname(_core.__file__), "stretto-agent")
