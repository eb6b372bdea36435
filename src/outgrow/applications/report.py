"""A run's report: one page that needs no other file."""

from __future__ import annotations

import base64
from typing import Any

import jinja2

from outgrow.applications.charts import draw_charts
from outgrow.applications.results import label_of
from outgrow.core.storage import write_text
from outgrow.evaluation.verdict import figure, span
from outgrow.training.run_folder import RunFolder


def write_report(folder: RunFolder, result: dict[str, Any]) -> None:
    settings, training = folder.settings(), result["training"]
    labels = [label_of(member["variation"]) for member in training["members"]]
    charts = draw_charts(folder.histories(len(labels)), labels, result["teacher_return"])
    templates = jinja2.Environment(loader=jinja2.PackageLoader("outgrow.applications", "."), autoescape=True)
    templates.filters.update(figure=figure, span=span, count="{:,}".format)
    page = templates.get_template("report.html.jinja").render(
        result, run=settings, labels=labels, charts=base64.b64encode(charts).decode()
    )
    write_text(folder.report_file, page)
