"""Prepare a notebook for the website. Quarto gives it on standard input, and reads the result from standard output."""

import json
import sys

notebook = json.load(sys.stdin.buffer)
for cell in notebook["cells"]:
    if cell["cell_type"] == "code":
        # Quarto would read nbdev's directives, such as `#| export`, as broken options of its own.
        lines = [line for line in "".join(cell["source"]).splitlines(keepends=True) if not line.startswith("#|")]
        # Code that makes a figure, or a part of a report, is folded away. A click shows it.
        shown = {kind for output in cell["outputs"] for kind in output.get("data", ())}
        cell["source"] = ["#| code-fold: true\n", *lines] if shown & {"image/png", "text/markdown"} else lines
json.dump(notebook, sys.stdout)
