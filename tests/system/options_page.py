"""The tables of docs/options.md, from the programs' --help. They are read as for the manual pages."""
import re
import sys

from harness import SOURCE

sys.path.append(str(SOURCE / "share/man"))
from fill_in import commands_of, common_options, help_of, options_in  # noqa: E402

PAGE = SOURCE / "docs/options.md"
MARK = "<!-- The rest is generated from the programs' --help: see internals/development.md. -->\n"


def table(options):
    rows = ["| Option | Meaning |", "|---|---|"]
    for names, value, meaning in options:
        text = re.sub(r"[\\*_<\[`]", r"\\\g<0>", meaning)
        cells = [f"`{names} {value}".rstrip() + "`", text]
        if meaning:
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def reference(prefix):
    commands = commands_of(f"{prefix}/bin/mpianalyze")
    common = common_options(commands)
    parts = ["## mpirecord", table(options_in(help_of(f"{prefix}/bin/mpirecord"))),
             "## mpianalyze", "Every command that reads a trace takes these options.", table(common)]
    for name, usage, summary, options in commands:
        parts += [f"### {name or 'The report'}", f"    {usage}", f"{summary}.",
                  table([option for option in options if option not in common])]
    parts += ["## mpirecordd", table(options_in(help_of(f"{prefix}/sbin/mpirecordd")))]
    return "\n" + "\n\n".join(parts) + "\n"
