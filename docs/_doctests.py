"""Shows the examples in docstrings as code; Markdown would take `>>>` for a quotation."""

import re
from typing import Any

import griffe


class FenceDoctests(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"^>>> .+(\n.+)*", "```pycon\n\\g<0>\n```", obj.docstring.value, flags=re.M
            )
