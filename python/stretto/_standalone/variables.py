"""Which environment variables some code may set."""

import dis
import types

from .code import nested

# Stands for a name that is only known when the code runs.
ANY_VARIABLE = "*"
_SETTERS = frozenset(["putenv", "unsetenv", "load_dotenv"])
_ENVIRONMENTS = frozenset(["environ", "environb"])
_READING_METHODS = frozenset(["get", "copy", "items", "keys", "values"])
_READING_OPERATIONS = frozenset(["CONTAINS_OP", "DICT_UPDATE", "DICT_MERGE", "GET_ITER"])


def _set_by(first: dis.Instruction, second: dis.Instruction) -> set[str]:
    """These two follow a mention of `os.environ`."""
    if first.opname in _READING_OPERATIONS or second.opname == "BINARY_SUBSCR":
        return set()
    if first.opname in ("LOAD_METHOD", "LOAD_ATTR"):
        if first.argval in _READING_METHODS:
            return set()
        if first.argval in ("setdefault", "pop") and second.opname == "LOAD_CONST":
            return {str(second.argval)}
    if second.opname == "BINARY_OP" and second.argrepr == "[]":
        return set()
    if first.opname == "LOAD_CONST" and second.opname in ("STORE_SUBSCR", "DELETE_SUBSCR"):
        return {str(first.argval)}
    return {ANY_VARIABLE}


def variables_set_in(code: types.CodeType) -> set[str]:
    found: set[str] = set()
    for inner in nested(code):
        names = {*inner.co_names, *inner.co_freevars}
        if names & _SETTERS:
            found.add(ANY_VARIABLE)
        if names & _ENVIRONMENTS:
            steps = [it for it in dis.get_instructions(inner) if it.opname != "EXTENDED_ARG"]
            for at, it in enumerate(steps[:-1]):
                is_load = it.opname.startswith("LOAD") and it.opname != "LOAD_CONST"
                if is_load and it.argval in _ENVIRONMENTS:
                    found |= _set_by(steps[at + 1], steps[min(at + 2, len(steps) - 1)])
    return found
