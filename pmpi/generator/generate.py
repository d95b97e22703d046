"""Generates the recorder's wrappers from a preprocessed mpi.h.

usage: generate.py wrappers DIRECTORY HEADER...  writes wrappers.cpp and real_functions.hpp for the first
       generate.py exports FILE HEADER...        lists the functions of all of them, for libmpirecord.so
"""
import re
import sys
from pathlib import Path
from typing import Iterator, NamedTuple

from calls import is_frequent, pace_of, treatment_of

NOTICE = "// Generated from mpi.h by pmpi/generator/generate.py.\n"
ATTRIBUTE = re.compile(r"__attribute__\s*\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)")
PROTOTYPE = re.compile(r"(\w+)\s+P(MPI_\w+)\s*\(([^()]*)\)\s*;")
MPI_NAME = re.compile(r"\bMPI_\w+")
CALLBACK = re.compile(r"MPI_\w+_function(_c)?(?= \*)")


class Function(NamedTuple):
    name: str
    result: str
    parameters: list[str]  # declarations, named a1, a2, ...
    variadic: bool

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("MPI_")


def rename(declaration: str, name: str) -> str:
    """Gives a parameter such as `const int counts[]` or `MPI_Comm` another name."""
    base, bracket, bounds = declaration.partition("[")
    tokens = re.findall(r"\w+|\*", base)
    if tokens[-1] != "*" and len([token for token in tokens if token not in ("const", "*")]) > 1:
        tokens.pop()
    return f"{' '.join(tokens)} {name}{bracket}{bounds}"


def parse(header: Path) -> list[Function]:
    """The functions that have a profiling name, since only those can be wrapped."""
    text = ATTRIBUTE.sub("", re.sub(r'"(?:[^"\\]|\\.)*"', '""', header.read_text()))
    functions = {}
    for result, name, parameters in PROTOTYPE.findall(text):
        declarations = [part.strip() for part in parameters.split(",") if part.strip() not in ("", "void")]
        named = [rename(part, f"a{i + 1}") for i, part in enumerate(declarations) if part != "..."]
        functions[name] = Function(name, result, named, "..." in declarations)
    return list(functions.values())


def functions_for(own: Path, others: list[Path]) -> list[Function]:
    """Those of one header, and those of the others that its types can express.

    The standard gives a function one prototype, so a later version of the library may have any of them."""
    types = set(MPI_NAME.findall(own.read_text()))
    functions = {function.name: function for function in parse(own)}
    for function in (function for header in others for function in parse(header)):
        parameters = [CALLBACK.sub(lambda match: match[0] if match[0] in types else "void", parameter)
                      for parameter in function.parameters]
        if set(MPI_NAME.findall(" ".join([function.result, *parameters]))) <= types:
            functions.setdefault(function.name, function._replace(parameters=parameters))
    if "MPI_Session_init" not in functions:
        functions.pop("MPI_Comm_create_from_group", None)
    if "MPI_Init" not in functions:
        sys.exit(f"{own} does not declare PMPI_Init")
    return [functions[name] for name in sorted(functions)]


def wrapper(function: Function) -> Iterator[str]:
    treatment = treatment_of(function.name)
    name, count = function.short_name, len(function.parameters)
    forward = f"real.{name}({', '.join(f'a{i + 1}' for i in range(count))})"
    yield (f'constexpr WrappedFunction about_{name}{{"{function.name}", "{treatment.call_class}", '
           f"OTF2_REGION_ROLE_{treatment.role}, Pace::{pace_of(function.name)}, mpi_library}};")
    if is_frequent(function.name):
        yield "[[gnu::flatten]]"
    yield f"{function.result} wrap_{name}({', '.join(function.parameters + ['...'] * function.variadic)}) {{"
    yield f"    Call call(about_{name}, __builtin_return_address(0), __builtin_dwarf_cfa(),"
    yield "              *static_cast<const std::uintptr_t*>(__builtin_frame_address(0)));"
    if treatment.handler is None:
        yield f"    return {forward};"
    else:
        bound = re.sub(r"\$(-?\d+)", lambda match: f"a{int(match[1]) % (count + 1)}", treatment.handler)
        handler, _, arguments = bound[:-1].partition("(")
        yield f"    const auto forward = [&] {{ return {forward}; }};"
        yield (f"    return {treatment.when} ? pmpi::{handler}({', '.join(filter(None, ['call', arguments]))}, "
               "forward) : forward();")
    yield "}\n"


def wrappers_source(functions: list[Function]) -> Iterator[str]:
    yield '#include "pmpi/mpi/wrappers.hpp"\n\nnamespace pmpi {\nnamespace {\n'
    for function in functions:
        yield from wrapper(function)
    yield "const Wrapper table[] = {"
    for function in functions:
        yield f"    {{&about_{function.short_name}, reinterpret_cast<void*>(wrap_{function.short_name})}},"
    yield "};\n\n}  // namespace\n\nstd::span<const Wrapper> wrappers() { return table; }\n"
    yield "void find_real_functions() {"
    for function in functions:
        member = f"real.{function.short_name}"
        yield f'    {member} = reinterpret_cast<decltype({member})>(find_real("P{function.name}"));'
    yield "}\n\n}  // namespace pmpi"


def real_functions_header(functions: list[Function]) -> Iterator[str]:
    yield "#pragma once\n\n#include <mpi.h>\n"
    if any(function.name == "MPI_Session_init" for function in functions):
        yield "#define PMPI_HAS_SESSIONS\n"
    yield "namespace pmpi {\n\nstruct RealFunctions {"
    for function in functions:
        parameters = ", ".join(function.parameters + ["..."] * function.variadic)
        yield f"    {function.result} (*{function.short_name})({parameters});"
    yield "};\n\n}  // namespace pmpi"


def write(path: Path, lines: Iterator[str]) -> None:
    path.write_text(NOTICE + "\n".join(lines) + "\n")


def main(command: str, target: Path, headers: list[Path]) -> None:
    if command == "wrappers":
        functions = functions_for(headers[0], headers[1:])
        write(target / "wrappers.cpp", wrappers_source(functions))
        write(target / "real_functions.hpp", real_functions_header(functions))
    else:
        names = sorted({function.name for header in headers for function in parse(header)})
        write(target, (f"EXPORT {prefix}{name}" for prefix in ("", "P") for name in names))


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("wrappers", "exports"):
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), [Path(word) for word in sys.argv[3:]])
