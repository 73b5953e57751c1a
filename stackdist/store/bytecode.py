"""What a function's bytecode shows it to depend on, nested functions included."""

import dis
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

_READS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


def globals_read(function: FunctionType) -> dict[str, Any]:
    names = {step.argval for step in _steps(function.__code__) if step.opname in _READS_GLOBAL}
    return {name: function.__globals__[name] for name in names & function.__globals__.keys()}


def modules_imported(function: FunctionType) -> Iterator[str]:
    """Names, perhaps relative. With `from a import b`, `a.b` may or may not be a module."""
    for level, members, step in _triples(function):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            yield name
            for member in members.argval or ():
                yield f"{name}.{member}" if step.argval else name + member


def logs_appended(function: FunctionType) -> Iterator[str]:
    """The constant paths in its calls of the form `open(path, "a")`."""
    for call, path, mode in _triples(function):
        if (call.opname, call.argval) == ("LOAD_GLOBAL", "open") and mode.argval in ("a", "ab"):
            if mode.opname == path.opname == "LOAD_CONST":
                yield str(path.argval)
            elif (mode.opname, path.opname) == ("LOAD_CONST", "LOAD_GLOBAL"):
                yield str(function.__globals__.get(path.argval))


def _triples(function: FunctionType) -> Iterator[tuple[dis.Instruction, ...]]:
    steps = list(_steps(function.__code__))
    return zip(steps, steps[1:], steps[2:], strict=False)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)
