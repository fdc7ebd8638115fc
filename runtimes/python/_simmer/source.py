"""What a file's text says about it. A file that is not the entry point must never be run.

These are patterns, not a parser, because parsing twice would slow every cold start.
"""

from __future__ import annotations

import importlib.util
import re

_DEFINITION = re.compile(r"^(?:(?:async +)?def +(\w+)|(\w+) *(?::[^=\n]+)?=(?!=))", re.MULTILINE)
_OTHER_BINDING = re.compile(
    r"\bimport +(\([^)]*|.*)|^[ \t]*(?:(?:async +)?def|class) +(\w+)|^[ \t]*(\w[\w, ]*)(?::.+)?=",
    re.MULTILINE,
)
_WORD = re.compile(r"\w+|\*")
_FUNCTION = re.compile(r"def +(\w+) *\(([^)]*)")
_SUBSCRIPT = re.compile(r"\[.*?\]+|#.*")
_RELATIVE_IMPORT = re.compile(r"from +(\.+)[\w. ]*\bimport\b")


class Source:
    """A file's text, which is empty if the file cannot be read."""

    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb", buffering=0) as file:
                self.text = importlib.util.decode_source(file.read())
        except (OSError, SyntaxError, ValueError):  # Importing it will say what is wrong.
            self.text = ""

    def defines(self, *names: str) -> bool:
        """Reports whether one of names is a function or a variable at the top level."""
        return any(m[1] in names or m[2] in names for m in _DEFINITION.finditer(self.text))

    def defines_function(self, *names: str) -> bool:
        return any(match[1] in names for match in _DEFINITION.finditer(self.text))

    def may_bind(self, *names: str) -> bool:
        """Is defines, but also counts imports and indented statements."""
        if self.defines(*names):
            return True
        bindings = " ".join(map("".join, _OTHER_BINDING.findall(self.text)))
        return not {*names, "*"}.isdisjoint(_WORD.findall(bindings))

    def parameters(self, function: str) -> tuple[list[str], int]:
        """Returns their names, and how many have no default."""
        for name, parameters in _FUNCTION.findall(self.text):
            if name == function:
                declarations = _SUBSCRIPT.sub("", parameters).split(",")
                names = [word[0] for word in map(_WORD.search, declarations) if word]
                return names, len(names) - sum("=" in text for text in declarations)
        return [], 0

    def relative_import_level(self) -> int:
        """Returns the most dots that begin the module of an import."""
        return max(map(len, _RELATIVE_IMPORT.findall(self.text)), default=0)
