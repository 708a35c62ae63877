"""Sphinx's settings for the manual, which `make docs` builds."""

import inspect
from importlib.metadata import version as installed
from pathlib import Path

import emdex

project = html_title = "emdex"
release = installed("emdex")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4

default_role = "py:obj"  # `Collection.search` in a docstring is a link
autodoc_default_options = {"members": True, "exclude-members": "model_config"}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_rtype = False
python_maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

emdex.emd = inspect.unwrap(emdex.emd)  # the function that callers see, not its package


def list_other_pages(app, page, source):
    """A page that the index does not place is listed at its end."""
    if page == "index":
        pages = sorted(path.stem for path in Path(app.srcdir).glob("*.md"))
        placed = {page, *source[0].splitlines()}
        others = "\n".join(name for name in pages if name not in placed)
        source[0] += f"\n```{{toctree}}\n:caption: More\n:maxdepth: 1\n\n{others}\n```\n"


def setup(app):
    app.connect("source-read", list_other_pages)
