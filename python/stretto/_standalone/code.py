"""What can be told about a function from its bytecode."""

import dis
import inspect
import types
from collections.abc import Iterator


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)


def names_in(code: types.CodeType) -> set[str]:
    return {name for inner in nested(code) for name in inner.co_names}


def imports_in(code: types.CodeType) -> set[str]:
    """Modules that the code imports as it runs, and what may be submodules taken from them."""
    found, module = set(), ""
    for inner in nested(code):
        if dis.opmap["IMPORT_NAME"] not in inner.co_code[::2]:
            continue
        for instruction in dis.get_instructions(inner):
            if instruction.opname == "IMPORT_NAME":
                found.add(module := instruction.argval)
            elif instruction.opname == "IMPORT_FROM":
                found.add(f"{module}.{instruction.argval}")
    return found


def never_reads_first_argument(function: object) -> bool:
    if not isinstance(function, types.FunctionType) or function.__code__.co_argcount == 0:
        return False
    code = function.__code__
    name = code.co_varnames[0]
    indirect = {"locals", "vars", "eval", "exec", "currentframe", "_getframe"} & set(code.co_names)
    if name in code.co_cellvars or indirect or code.co_flags & inspect.CO_VARARGS:
        return False
    return not any(
        "LOAD_FAST" in instruction.opname
        and name
        in (instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval])
        for instruction in dis.get_instructions(code)
    )
