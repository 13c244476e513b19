"""Mend what mkdocstrings would get wrong in the API reference."""

import re
from typing import Any

import griffe

CHOICES = re.compile(r"(?<= : )\{(.*)\}")


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, agent: Any, **_: Any) -> None:
        if obj.docstring is None:
            return
        # Of choices in braces, the first would be shown as the default.
        text = CHOICES.sub(lambda found: found[1].replace('", "', '" | "'), obj.docstring.value)
        if isinstance(agent, griffe.Inspector):  # a compiled module
            obj.labels.discard("method descriptor")
            if obj.is_function:
                text = text.partition("\n\n")[2]  # Cython puts the signature first.
            elif "module-attribute" in obj.labels:
                text = "A constant."  # Its docstring is that of its type.
        obj.docstring.value = text
