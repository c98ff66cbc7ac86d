"""Writing a page as one offline file."""

import base64
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from uncert_seg_ros.support.files import to_json

_SCRIPTS = {
    "index": ("causes", "index"),
    "report": ("pictures", "timeline", "viewer", "figures", "causes", "stops", "alarms", "report"),
    "compare": ("pictures", "compare"),
}


def as_text(pictures: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(content).decode() for name, content in pictures.items()}


def write_page(path: Path, name: str, data: dict[str, Any]) -> None:
    """The page's script puts every string in as text; here, none can close the script."""
    parts = files("uncert_seg_ros.report") / "pages"
    scripts = (f"{script}.js" for script in ("shared", *_SCRIPTS[name]))
    style, body, *code = (
        (parts / part).read_text(encoding="utf-8")
        for part in ("style.css", f"{name}.html", *scripts)
    )
    content = to_json(data).replace("<", "\\u003c")
    path.write_text(
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        "<title>uncert_seg</title>"
        f'<style>{style}</style><body>{body}<script id="data" type="application/json">{content}'
        f"</script><script>{''.join(code)}</script></body></html>\n",
        encoding="utf-8",
    )
