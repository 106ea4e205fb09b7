"""The docstrings are plain text with NumPy's sections, written for `help`. This turns them into Markdown.

Griffe's own NumPy parser would repeat a description for each name that shares it, and read types as Python.
"""

import re

import griffe

# Code and indented formulas stay as they are. Elsewhere * is a conjugate's or a dual norm's star.
STAR = re.compile(r"(`[^`]*`|(?<=\n\n)(?: {4}.*\n?)+)|\*")
SECTION = re.compile(r"^(\w+)\n-{3,}\n((?:.+\n?)+)", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$", re.MULTILINE)


def entry(found):
    names = ", ".join(f"**`{name}`**" for name in found[1].split(", "))
    return f"- {names}: {found[2]}<br>" if found[2] else f"- {names}<br>"


def markdown(text):
    text = re.sub(r"^::\n\n", "", text, flags=re.MULTILINE).replace("::\n", ":\n")
    text = STAR.sub(lambda found: found[1] or r"\*", text)
    return SECTION.sub(lambda found: f"**{found[1]}**\n\n{ENTRY.sub(entry, found[2])}", text)


class PlainText(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = markdown(obj.docstring.value)
