"""One self-contained page."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from mirrorjax.experiment._figures import Picture
from mirrorjax.experiment._summary import Finding, Summary
from mirrorjax.mdg import Report

REPORT = "report.html"


class Section(NamedTuple):
    """What one job found."""

    title: str
    summary: Summary
    pictures: list[Picture]


def render(
    name: str, made: Mapping[Any, Any], sections: Sequence[Section], claims: Report | None = None
) -> bytes:
    """The page, with its figures inside it. `made` are the attributes of the results."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mirrorjax.experiment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    findings = [finding for section in sections for finding in section.summary.findings]
    if claims is not None:
        tally = str(claims).splitlines()[-1]
        findings.append(Finding(claims.passed, f"Claims of the differential game: {tally}."))
    page = environment.get_template("report.html.jinja").render(
        name=name,
        findings=findings,
        sections=sections,
        claims=claims,
        made=made,
        overrides=made.get("overrides", "").splitlines(),
        versions=json.loads(made["versions"]),
    )
    return page.encode(errors="replace")
