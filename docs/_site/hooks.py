"""What MkDocs adds to the Markdown pages: the README as the home page, formulas, and the API reference."""

import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

import dualsets

ROOT = Path(__file__).parents[2]
TOP_PAGES = {path.name: path.name for path in sorted(ROOT.glob("*.md"))} | {"README.md": "index.md"}
REFERENCE = re.compile(r"<!-- reference: (.*?) -->")
# The bases of these are private, so what they inherit is documented nowhere else.
INHERITING = ("dualsets._estimators", "dualsets._model", "dualsets._api", "dualsets._sets.reweighting")


def formula(source, *_, **__):
    """A ```math fence as MathML, which browsers draw without a script."""
    return f'<div class="formula">{convert(source, display="block")}</div>'


def on_config(config):
    fence = {"name": "math", "class": "formula", "format": formula}
    config.mdx_configs["pymdownx.superfences"] = {"custom_fences": [fence]}
    config.nav += [address for address in TOP_PAGES.values() if address != "index.md"]


def on_files(files, config):
    for name, address in TOP_PAGES.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        files.append(File.generated(config, address, content=text.replace("](docs/", "](")))


def on_page_markdown(markdown, page, **_):
    for name, address in TOP_PAGES.items():
        markdown = markdown.replace(f"](../{name}", f"]({address}")
    # The site has no copy of the repository's other files, so a link to one keeps only its text.
    markdown = re.sub(r"\[([^]]+)\]\(\.\./[^)]*\)", r"\1", markdown)
    return with_reference(markdown) if page.file.src_uri == "api.md" else markdown


def with_reference(markdown):
    """Put the public names of some modules in place of each `<!-- reference: module ... -->`.

    A name goes to the first comment that has its module. A word that ends in a class's name adds that class:
    a result which users get, but do not import.
    """
    public = {f"dualsets.{name}": getattr(dualsets, name) for name in dualsets.__all__ if name != "plot"}
    public |= {f"dualsets.plot.{name}": getattr(dualsets.plot, name) for name in dualsets.plot.__all__}
    left = {name: f"{value.__module__}." for name, value in sorted(public.items())}

    def entries(comment):
        for word in comment[1].split():
            path = f"dualsets.{word}"
            names = [name for name, module in left.items() if module.startswith(f"{path}.")]
            for name in names or [path]:
                inherits = left.pop(name, path).startswith(INHERITING)
                title = name.removeprefix("dualsets.") if word == "plot" else name.rpartition(".")[2]
                options = f"inherited_members: {inherits}, heading: {title}, toc_label: {title}"
                yield f"::: {name}\n    options: {{{options}}}"

    markdown = REFERENCE.sub(lambda comment: "\n\n".join(entries(comment)), markdown)
    if left:
        raise PluginError(f"No section of docs/api.md names the modules of {', '.join(left)}.")
    return markdown
