"""Finds, in a running trial's bytecode, the loops in which it reports."""

import dis
import sys
from collections.abc import Iterable, Mapping
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from stretto._standalone.code import names_in
from stretto._standalone.installed import is_users_file


def _loops_in(instructions: list[dis.Instruction]) -> list[range]:
    ends: dict[int, int] = {}
    for it in instructions:
        # From here on are exception handlers, whose jumps back are no loops.
        if it.opname == "PUSH_EXC_INFO" and sys.version_info >= (3, 12):
            break
        if (it.opcode in dis.hasjrel or it.opcode in dis.hasjabs) and it.argval < it.offset:
            ends[it.argval] = it.offset
    return [range(start, end + 1) for start, end in ends.items()]


def _functions_in(value: object, names: set[str]) -> Iterable[tuple[str, FunctionType]]:
    """Those of a module or a class that go by one of the names."""
    if isinstance(value, ModuleType | type):
        for name in names & vars(value).keys():
            if isinstance(function := vars(value)[name], FunctionType):
                yield name, function


class _Search:
    def __init__(self) -> None:
        self.loops: dict[CodeType, list[range]] = {}
        self._reports: dict[CodeType, bool] = {}

    def function_reports(self, function: FunctionType) -> bool:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        filled = {name: cell.cell_contents for name, cell in cells if cell != type(cell)()}
        return self.reports(function.__code__, function.__globals__, filled)

    def reports(self, code: CodeType, shared: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
        if code in self._reports or not is_users_file(code.co_filename):
            return self._reports.get(code, False)
        self._reports[code] = False
        names = names_in(code)
        values = {**{name: shared[name] for name in names & shared.keys()}, **own}
        called = [(name, it) for name, it in values.items() if isinstance(it, FunctionType)]
        for value in values.values():
            called += _functions_in(
                value if isinstance(value, ModuleType | type) else type(value), names
            )
        reporting = {name for name, function in called if self.function_reports(function)}
        inner = (it for it in code.co_consts if isinstance(it, CodeType))
        reporting.update(it.co_name for it in inner if self.reports(it, shared, {}))
        reporting.add("report")

        instructions = list(dis.get_instructions(code))
        calls = [
            it.offset
            for it in instructions
            if "LOAD" in it.opname and it.opname != "LOAD_CONST" and it.argval in reporting
        ]
        self._reports[code] = bool(calls)
        self.note(code, instructions, calls)
        return bool(calls)

    def note(self, code: CodeType, instructions: list[dis.Instruction], calls: list[int]) -> None:
        loops = _loops_in(instructions)
        for call in calls:
            # An outer loop, as over folds, may have a set-up of its own.
            if innermost := min((it for it in loops if call in it), key=len, default=None):
                self.loops.setdefault(code, []).append(innermost)


def reporting_loops(frames: list[FrameType]) -> dict[CodeType, list[range]]:
    """Their offsets, in the user's code on this stack (innermost first) and in what that names."""
    search = _Search()
    users = [frame for frame in frames if is_users_file(frame.f_code.co_filename)]
    for frame in users:
        search.reports(frame.f_code, frame.f_globals, frame.f_locals)
        # A trainable that is a generator reports by yielding.
        if frame.f_back and frame.f_back.f_globals.get("__name__") == "stretto._worker.attempt":
            instructions = list(dis.get_instructions(frame.f_code))
            yields = [it.offset for it in instructions if it.opname == "YIELD_VALUE"]
            search.note(frame.f_code, instructions, yields)
    return search.loops
