"""Fills the report's template from a study's folder."""

from typing import Any

import jinja2
from rich.cells import cell_len

from sweeplab.config.overrides import spelled
from sweeplab.report import plots
from sweeplab.report.classes import class_section
from sweeplab.report.pictures import picture
from sweeplab.storage import write_whole
from sweeplab.studies.leaderboard import leaderboard, ranked, result_tables
from sweeplab.studies.study import Study
from sweeplab.studies.verdict import caveats, verdict


def write_report(study: Study) -> None:
    assert study.result
    result, data = study.result, study.header["data"]
    insights, classes = result["insights"], data["spec"]["classes"]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sweeplab.report", "."), autoescape=True, trim_blocks=True
    )
    templates.filters |= {"spelled": spelled, "picture": picture, "cell_len": cell_len}
    with plots.style():
        drawn = _plots(study, insights)
    page = templates.get_template("page.html").render(
        name=study.name,
        data=data,
        result=result,
        verdict=verdict(study),
        caveats=caveats(study),
        tables=result_tables(study)[::-1],
        leaderboard=leaderboard(study),
        plots=drawn,
        insights=insights,
        classes=classes,
        phrases=list(zip(classes, insights.get("phrases", []), strict=False)),
        matrix=class_section(classes, insights["confusion"]) if classes else None,
    )
    write_whole(study.report, page)


def _plots(study: Study, insights: dict[str, Any]) -> dict[str, Any]:
    trials, goal = ranked(study), study.goal
    varied = [
        key
        for key in study.header["space"]
        if len({spelled(t.params[key]) for t in trials if key in t.params}) > 1
    ]
    return {
        "search": [
            plots.progress(trials, goal),
            plots.curves(trials, (study.result or {})["best"]["name"], goal),
        ],
        "settings": [
            plots.by_setting(key, trials, goal, "tag(log" in study.header["space"][key])
            for key in varied
        ],
        "residuals": plots.residuals(**insights["residuals"]) if "residuals" in insights else [],
    }
