"""The search space: dimensions, and the conditions under which each applies."""

import functools
import graphlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sweeplab.config.compose import Composer, unknown_key
from sweeplab.config.overrides import spelled
from sweeplab.config.schema import flattened
from sweeplab.errors import Problems, UsageError
from sweeplab.search.ranges import Choice, Numbers, Range, read_range

Params = dict[str, Any]
_SEARCHABLE_DATA = (
    "data.batch_size",
    "data.max_length",
    "data.image_size",
    "data.flip",
    "data.shift",
)
_FIXED = ("data", "seed", "sweep", "tracking", "threads", "experiment")
_PLACEMENT = ("trainer.devices", "trainer.accelerator", "trainer.num_nodes")


@dataclass(frozen=True)
class Branch:
    when: dict[str, list[Any]]  # each key has one of these values
    values: Range

    def __str__(self) -> str:
        conditions = [
            f"{key}={'|'.join(map(spelled, values))}" for key, values in self.when.items()
        ]
        return f"{self.values}{' when ' * bool(conditions)}{' and '.join(conditions)}"


Pick = Callable[[str, int, Range], Any]  # a key, its branch's number, and that branch's values


class Space:
    """A dimension applies where its first matching `when` holds and its key exists."""

    def __init__(self, written: dict[str, Any], composer: Composer, optional: set[str]) -> None:
        """An `optional` key is dropped if the chosen config groups lack it."""
        self._composer = composer
        self._settings = functools.cache(self._read_settings)
        problems, dimensions = Problems(), {}
        for key, value in written.items():
            with problems.noting():
                dimensions[key] = _branches(key, value)
        problems.raise_any()
        groups = [key for key in dimensions if key in composer.groups]
        needs = {
            key: [other for b in branches for other in b.when if other in dimensions]
            + ([] if key in groups else groups)
            for key, branches in dimensions.items()
        }
        try:
            self.dimensions = {
                key: dimensions[key] for key in graphlib.TopologicalSorter(needs).static_order()
            }
        except graphlib.CycleError as error:
            raise UsageError(
                f"The `when` conditions of {', '.join(error.args[1][1:])} form a circle."
            ) from None
        self._drop_unused(optional)

    def describe(self) -> dict[str, str]:
        return {key: "; ".join(map(str, branches)) for key, branches in self.dimensions.items()}

    def written(self) -> dict[str, Any]:
        """As a sweep file would have it."""
        return {
            key: [{"when": b.when, "values": str(b.values)} for b in branches]
            if branches[0].when
            else str(branches[0].values)
            for key, branches in self.dimensions.items()
        }

    def point(self, pick: Pick) -> Params:
        params: Params = {}
        for key in self.dimensions:
            if branch := self._branch(key, params):
                params[key] = pick(key, *branch)
        return params

    def default_point(self) -> Params | None:
        """The config's own values, if the space holds them."""
        params: Params = {}
        for key in self.dimensions:
            if branch := self._branch(key, params):
                params[key] = self._value(key, params)
                if not branch[1].holds(params[key]):
                    return None
        return params

    def is_finite(self) -> bool:
        ranges = (branch.values for branches in self.dimensions.values() for branch in branches)
        return all(isinstance(values, Choice) or values.step for values in ranges)

    def points(self, params: Params | None = None, start: int = 0) -> Iterator[Params]:
        """All of a finite space."""
        params = params or {}
        for position, key in list(enumerate(self.dimensions))[start:]:
            if branch := self._branch(key, params):
                found = branch[1]
                for value in (
                    map(found.at, range(found.count))
                    if isinstance(found, Numbers)
                    else found.values
                ):
                    yield from self.points(params | {key: value}, position + 1)
                return
        yield params

    def probes(self) -> Iterator[Params]:
        """Partial points that between them hold every choice and both ends of every range."""
        for key, branches in self.dimensions.items():
            for number, branch in enumerate(branches):
                for context in self._contexts(key, number):
                    yield from (context | {key: value} for value in branch.values.probes())

    def _contexts(self, key: str, number: int) -> list[Params]:
        """Settings of other dimensions under which a branch applies."""
        when = self.dimensions[key][number].when
        others = {other for branch in self.dimensions[key] for other in branch.when} | {
            key.partition(".")[0]
        }
        options = {
            other: [
                value
                for b in branches
                for value in (*b.values.probes(), *filter(b.values.holds, when.get(other, [])))
            ]
            for other, branches in self.dimensions.items()
            if other in others - {key}
        }
        contexts = [
            dict(zip(options, values, strict=True))
            for values in itertools.product(*options.values())
        ]
        return [
            context for context in contexts if (self._branch(key, context) or (-1,))[0] == number
        ]

    def _branch(self, key: str, params: Params) -> tuple[int, Range] | None:
        if not self._exists(key, params):
            return None
        for number, branch in enumerate(self.dimensions[key]):
            if all(
                Choice(tuple(values)).holds(self._value(other, params))
                for other, values in branch.when.items()
            ):
                return number, branch.values
        return None

    def _exists(self, key: str, params: Params) -> bool:
        # Lightning and the optimizers take more arguments than their YAML files list.
        unlisted = key.startswith("trainer.") or (
            key.startswith("optimizer.") and "optimizer" not in self.dimensions
        )
        return unlisted or key in self._under(params)

    def _value(self, key: str, params: Params) -> Any:
        return params[key] if key in params else self._under(params).get(key)

    def _under(self, params: Params) -> dict[str, Any]:
        return self._settings(
            tuple((key, value) for key, value in params.items() if key in self._composer.groups)
        )

    def _read_settings(self, groups: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
        return flattened(self._composer.values(dict(groups))) | self._composer.choices(dict(groups))

    def _drop_unused(self, optional: set[str]) -> None:
        options = [
            {key: value}
            for key, branches in self.dimensions.items()
            if key in self._composer.groups
            for branch in branches
            for value in branch.values.probes()
        ]
        known = list({name: None for params in ({}, *options) for name in self._under(params)})
        problems = Problems()
        for key, branches in list(self.dimensions.items()):
            for other in {other for branch in branches for other in branch.when} - {
                *known,
                *self.dimensions,
            }:
                problems.found.append(f"In the `when` of {key}: {unknown_key(other, known)}")
            if key not in known and key not in optional and not self._exists(key, {}):
                problems.found.append(str(unknown_key(key, known)))
            elif live := [
                branch for number, branch in enumerate(branches) if self._contexts(key, number)
            ]:
                self.dimensions[key] = live
            else:
                del self.dimensions[key]
        problems.raise_any()


def _branches(key: str, value: Any) -> list[Branch]:
    if (key.partition(".")[0] in _FIXED and key not in _SEARCHABLE_DATA) or key in _PLACEMENT:
        raise UsageError(
            f"{key} cannot be searched: all trials must be scored on the same rows and "
            "seeds, by the "
            "same workers. `sweeplab train -m` runs each value and picks no winner."
        )
    if not (isinstance(value, list) and any(isinstance(entry, dict) for entry in value)):
        return [Branch({}, read_range(key, value))]
    branches = []
    for entry in value:
        if (
            not isinstance(entry, dict)
            or entry.keys() - {"when"} != {"values"}
            or not isinstance(entry.get("when", {}), dict)
        ):
            raise UsageError(f"Each entry of {key} should be {{when: {{key: value}}, values: …}}.")
        when = {
            other: wanted if isinstance(wanted, list) else [wanted]
            for other, wanted in entry.get("when", {}).items()
        }
        branches.append(Branch(when, read_range(key, entry["values"])))
    return branches
