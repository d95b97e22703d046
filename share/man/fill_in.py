"""usage: fill_in.py TEMPLATE PROGRAM VERSION PAGE

Makes a manual page whose commands and options come from the program's own --help, so that they cannot fall behind.
"""
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

OPTION = re.compile(r"  (?:(-\w) \[ )?(--[\w-]+(?:, --[\w-]+)*)(?: \])?(?: ([A-Z][A-Z=\[\].:,]*)(?= |$))? *(.*)")
COMMAND = re.compile(r"^  (mpianalyze (?:([a-z]+) )?.*)\n {6}(.*)", re.MULTILINE)


class Option(NamedTuple):
    names: str
    value: str
    meaning: str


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


def parts_of(program: str) -> dict[str, str]:
    """The text for each @NAME@. Options that all commands that read a trace take are listed once."""
    text = help_of(program)
    commands = [(usage, summary, options_in(help_of(program, *name.split())))
                for usage, name, summary in COMMAND.findall(text)]
    common = [option for option in options_in(text)
              if all(option in options for usage, _, options in commands if "TRACE" in usage)]
    sections = [f".SS {roff(usage)}\n{roff(summary)}.\n{listing([each for each in options if each not in common])}"
                for usage, summary, options in commands]
    return {"OPTIONS": listing(common), "COMMANDS": "\n".join(section.rstrip() for section in sections),
            "USAGES": "\n.br\n".join(roff(usage) for usage, _, _ in commands)}


def main() -> None:
    template, program, version, page = sys.argv[1:]
    parts = {**parts_of(program), "VERSION": version}
    Path(page).write_text(re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], Path(template).read_text()))


if __name__ == "__main__":
    main()
