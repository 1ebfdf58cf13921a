"""One self-contained page."""

import base64
import json

import jinja2
import xarray

from mirrorjax.experiment._figures import Picture
from mirrorjax.experiment._summary import Summary
from mirrorjax.mdg import Report

REPORT = "report.html"


def render(
    name: str,
    results: xarray.Dataset,
    summary: Summary,
    pictures: list[Picture],
    claims: Report | None,
) -> bytes:
    """The page, with its figures inside it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mirrorjax.experiment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("report.html.jinja").render(
        name=name,
        summary=summary,
        pictures=pictures,
        claims=claims,
        made=results.attrs,
        versions=json.loads(results.attrs["versions"]),
    )
    return page.encode()
