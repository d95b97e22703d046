"""usage: fill_in.py TEMPLATE PROGRAM VERSION PAGE

Makes a manual page whose commands and options come from the program's own --help, so that they cannot fall behind.
"""
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

VALUE = r"[A-Z][A-Z=\[\].:,]*|[a-z]+\|[a-z]+"
OPTION = re.compile(rf"  (?:(-\w) \[ )?(--[\w-]+(?:, --[\w-]+)*)(?: \])?(?: ({VALUE})(?= |$))? *(.*)")
COMMAND = re.compile(r"^  (mpianalyze (?:([a-z]+) )?.*)\n {6}(.*)", re.MULTILINE)


class Option(NamedTuple):
    names: str
    value: str
    meaning: str


class Command(NamedTuple):
    name: str
    usage: str
    summary: str
    options: list[Option]


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def options_in(text: str) -> list[Option]:
    options: list[Option] = []
    for line in text.splitlines():
        if match := OPTION.fullmatch(line):
            short, name, value, meaning = match.groups("")
            options.append(Option(f"{short}, {name}" if short else name, value, meaning.strip()))
        elif options and line.startswith("    "):
            options[-1] = options[-1]._replace(meaning=f"{options[-1].meaning} {line.strip()}".strip())
    return options


def listing(options: list[Option]) -> str:
    return "\n".join(f".TP\n\\fB{roff(names)}\\fR \\fI{roff(value)}\\fR\n{roff(meaning)}"
                     for names, value, meaning in options)


def commands_of(program: str) -> list[Command]:
    return [Command(name, usage, summary.rstrip("."), options_in(help_of(program, *name.split())))
            for usage, name, summary in COMMAND.findall(help_of(program))]


def common_options(commands: list[Command]) -> list[Option]:
    """Those that all commands that read a trace take."""
    return [option for option in commands[0].options
            if all(option in command.options for command in commands if "TRACE" in command.usage)]


def parts_of(program: str) -> dict[str, str]:
    """The text for each @NAME@. Common options are listed once."""
    commands = commands_of(program)
    common = common_options(commands) if commands else options_in(help_of(program))
    sections = [f".SS {roff(usage)}\n{roff(summary)}.\n{listing([each for each in options if each not in common])}"
                for _, usage, summary, options in commands]
    return {"OPTIONS": listing(common), "COMMANDS": "\n".join(section.rstrip() for section in sections),
            "USAGES": "\n.br\n".join(roff(command.usage) for command in commands)}


def main() -> None:
    template, program, version, page = sys.argv[1:]
    parts = {**parts_of(program), "VERSION": version}
    Path(page).write_text(re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], Path(template).read_text()))


if __name__ == "__main__":
    main()
