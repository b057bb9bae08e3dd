"""A finished sweep's result in plain words."""

from typing import Any

from sweeplab.studies.leaderboard import test_score
from sweeplab.studies.study import Study

_ENDINGS = {
    "exhausted": "The search ended early: every setting in the space has been tried.",
    "timeout": "The search ended at sweep.timeout. The same command goes on with it.",
}


def verdict(study: Study) -> list[str]:
    """The first sentence is the headline."""
    result = study.result or {}
    contenders, name = result["contenders"], result["metric"]
    if "interval" not in contenders["winner"]:
        return [f"The winner is {result['best']['name']}. There is no test split to score it on."]
    lines = [f"The winner is {result['best']['name']}: test {name} {test_score(result, 'winner')}."]
    if result["best"]["is_default"]:
        lines.append("It is the default config: the search found nothing better.")
    higher_wins = study.goal.maximize and name == study.goal.name
    for role in ("default", "linear"):
        if role in contenders:
            lines.append(_compared(contenders[role], higher_wins))
    if "trivial" in contenders and not _compared(contenders["trivial"], higher_wins).startswith(
        "It beats"
    ):
        lines.append(_compared(contenders["trivial"], higher_wins))
    return lines


def _compared(other: dict[str, Any], higher_wins: bool) -> str:
    low, high = other["lead"] if higher_wins else (-other["lead"][1], -other["lead"][0])
    name = "the default config" if other["name"] == "default config" else other["name"]
    if low > 0:
        return f"It beats {name} on the test split."
    if high < 0:
        return f"It is worse than {name} on the test split."
    return f"It cannot be told apart from {name} on this many test rows."


def caveats(study: Study) -> list[str]:
    result, lines = study.result or {}, []
    if not result["finalists"]:
        lines.append(
            "The winner is unconfirmed: it was trained on one seed, which may have been lucky."
        )
    if result["ending"] in _ENDINGS:
        lines.append(_ENDINGS[result["ending"]])
    if skipped := study.journal.skipped:
        lines.append(
            f"{len(skipped)} settings were skipped, using no trial. The first: "
            f"{skipped[0]['reason']}"
        )
    if (times := study.journal.test_scorings) > 1:
        lines.append(
            f"This study's test split has been scored {times} times, so trust it a little less."
        )
    lines.append("Validation scores are optimistic, since they steered every choice.")
    return lines
