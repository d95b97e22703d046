"""usage: embed.py PAGE_DIRECTORY OUTPUT.cpp

Joins the page's modules into one script, and writes the page as C++ strings. A module may import with
`import { a, b } from './other.js';` and export functions, classes and constants where it declares them.
"""
import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r"^import (\{[^}]*\}) from '\./(\w+\.js)';$", re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:function|class|const) (\w+))", re.MULTILINE)
DELIMITER = "mpianalyze"


def add_module(path: Path, modules: dict[str, str], importers: tuple[str, ...] = ()) -> None:
    """Adds what `path` imports and then itself, each in a scope of its own."""
    if path.name in importers:
        sys.exit(f"embed.py: modules import each other: {' -> '.join(importers + (path.name,))}")
    if path.name in modules:
        return
    text = path.read_text(encoding="utf-8")
    for _, name in IMPORT.findall(text):
        add_module(path.with_name(name), modules, importers + (path.name,))
    body = EXPORT.sub("", IMPORT.sub(r"const \1 = modules['\2'];", text))
    if re.search(r"^(import|export)\b|</script|<!--", body, re.MULTILINE | re.IGNORECASE):
        sys.exit(f"embed.py: {path} has an import, an export or markup that cannot be embedded")
    exports = ", ".join(EXPORT.findall(text))
    modules[path.name] = f"modules['{path.name}'] = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


def allowance(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def constant(name: str, text: str) -> str:
    literal = f'R"{DELIMITER}({text}){DELIMITER}"'
    return f"extern const std::string_view {name}{{{literal}, {len(text.encode())}}};\n"


def main(directory: Path, output: Path) -> None:
    modules: dict[str, str] = {}
    add_module(directory / "main.js", modules)
    script = "\nconst modules = {};\n" + "".join(modules.values())
    style = "\n" + (directory / "page.css").read_text(encoding="utf-8")
    # The browser itself then refuses any other script, and any request.
    policy = f"default-src 'none'; img-src data:; script-src {allowance(script)}; style-src {allowance(style)}"
    start, end = (directory / "page.html").read_text(encoding="utf-8").split("@DATA@\n")
    start = start.replace("@POLICY@", policy).replace("@STYLE@", style)
    output.write_text("#include <string_view>\n\nnamespace analyzer::html {\n" + constant("page_start", start) +
                      constant("page_end", end.replace("@SCRIPT@", script)) + "}\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
