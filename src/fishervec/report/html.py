"""Writing a web page that needs no other file and runs no script."""

import base64
import io
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from fishervec import __version__
from fishervec.errors import InputError, printable
from fishervec.metrics.summary import show, title
from fishervec.storage.atomic import check_output, starts_with_mark, write_atomically

_LONGEST_NAME = 120
_MARK = b'<meta name="generator" content="fishervec'


def check_report_output(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page, so its name must end in .html")
    check_output(path, "report", partial(starts_with_mark, _MARK))


def write_page(path: Path, template: str, **contents: object) -> None:
    page = _environment().get_template(template).render(version=__version__, **contents)
    check_report_output(path)
    write_atomically(path, page.encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fishervec.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "measure": title,
        "show": show,
        "name": _shorten,
        "percent": "{:.0%}".format,
        "embed": _embed,
    }
    return environment


def _shorten(name: str, longest: int = _LONGEST_NAME) -> str:
    """Long names often differ only at their ends."""
    text, half = printable(name), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def _embed(picture: Image.Image, kind: str) -> str:
    picture.save(content := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
