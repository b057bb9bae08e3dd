"""A command, understood: its configs, its space and its data. Mistakes surface here."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override

from sweeplab.config.compose import Composer
from sweeplab.config.locations import config_groups, find_overlay, sweep_files
from sweeplab.config.metrics import Goal, goal_of
from sweeplab.config.overrides import parse, read_override
from sweeplab.config.schema import Config
from sweeplab.data import prepare
from sweeplab.data.prepared import Prepared
from sweeplab.errors import Problems, UsageError
from sweeplab.inference.own_code import Sources, own_sources
from sweeplab.search.pairing import check_settings, check_task, model_name, pair
from sweeplab.search.ranges import read_range
from sweeplab.search.space import Params, Space
from sweeplab.storage import digest
from sweeplab.training.jobs import RECIPE

_MODE = "model.embedding_mode"


def read_overrides(texts: Sequence[str]) -> tuple[list[Override], dict[str, str]]:
    """The plain overrides, and the text of each range. Of two for one key, the later counts."""
    problems, plain, ranges = Problems(), list[Override](), dict[str, str]()
    for text in texts:
        with problems.noting():
            override = read_override(text)
            key = override.key_or_group
            ranges.pop(key, None)
            if override.is_sweep_override():
                ranges[key] = str(override.input_line).partition("=")[2]
                plain = [other for other in plain if other.key_or_group != key]
            else:
                plain.append(override)
    problems.raise_any()
    return plain, ranges


class Plan:
    def __init__(
        self,
        file: str | None,
        overrides: Sequence[str],
        config_dirs: Sequence[Path],
        searching: bool,
        preparer: prepare.Preparer | None = None,
    ) -> None:
        self.searching, self.preparer = searching, preparer or prepare.Preparer()
        plain, self._ranges = read_overrides(overrides)
        if self._ranges and not searching:
            key = next(iter(self._ranges))
            raise UsageError(
                f"{key}={self._ranges[key]} has several values. Add -m to train each, or use "
                "`sweeplab sweep`."
            )
        self._pinned = {override.key_or_group for override in plain}
        groups = config_groups(config_dirs)
        options = {
            key: read_range(key, text).probes()
            for key, text in self._ranges.items()
            if key in groups
        }
        plain = [parse(f"{key}={values[0]}") for key, values in options.items()] + plain
        overlay = find_overlay(file, config_dirs) if file else None
        # Which `model.*` keys exist is known only once the model is.
        draft = Composer(
            [o for o in plain if not o.key_or_group.startswith("model.")], overlay, config_dirs
        )
        problems = Problems()
        for key, text in self._ranges.items():
            with problems.noting():
                read_range(key, text)
        with problems.noting():
            if (data := draft.config().data).kind == "auto":  # else `--cfg` needs no data
                self.preparer.content(data)
        problems.raise_any()
        chosen = overlay or {"model", "experiment"} & {*self._pinned, *options}
        models = [{"model": name} for name in options.get("model", [])] or ([{}] if chosen else [])
        added = pair(draft, models, self.preparer.kind)
        model = (draft.choices() | added).get("model") or model_name(draft.values()["model"])
        self._borrowed = searching and not overlay and not draft.config().sweep.space
        if self._borrowed:
            files = sweep_files(config_dirs)
            overlay = files.get(model, files["custom"])
        self.name = Path(file).stem if file and searching else model
        plain = [parse(f"{group}={option}") for group, option in added.items()] + [
            override for override in plain if override.key_or_group not in added
        ]
        self.composer = Composer(plain, overlay, config_dirs)

    @cached_property
    def config(self) -> Config:
        """The default config: the command's own values, with nothing searched."""
        return self.composer.config()

    @cached_property
    def space(self) -> Space:
        written = dict(self.composer.values()["sweep"].get("space") or {}) if self.searching else {}
        written = {
            key: value
            for key, value in written.items()
            if key not in self._pinned and value is not None
        }
        if _MODE in written and not self.composer.values()["embeddings"]["source"]:
            written[_MODE] = "choice(rand)"
        # A file's ranges were written for its own model, which the command line may have changed.
        optional = {
            key
            for key in written
            if self._borrowed or key.partition(".")[0] in {*self._pinned, *self._ranges}
        }
        space = Space(written | self._ranges, self.composer, optional - self._ranges.keys())
        if self.searching and not written and not self._ranges and not self.config.sweep.space:
            raise UsageError(
                "There is nothing to search. Give sweep.space in the file, or a range such as "
                "model.dropout=0.2,0.5."
            )
        return space

    @cached_property
    def variants(self) -> list[Config]:
        """Configs that between them hold every choice and both ends of every range."""
        problems, configs = Problems(), []
        with problems.noting():
            configs.append(self.config)
        with problems.noting():
            for params in self.space.probes():
                with problems.noting():
                    configs.append(self.composer.config(params))
        for config in configs:
            with problems.noting():
                check_settings(config)
        for config in configs[:1]:
            with problems.noting():
                self.preparer.content(config.data)
        problems.raise_any()
        sweep = self.config.sweep
        if self.searching and sweep.sampler == "grid" and not self.space.is_finite():
            raise UsageError(
                "sweep.sampler=grid needs choices or ranges; the space has an interval."
            )
        if self.searching and not (sweep.trials or sweep.timeout):
            raise UsageError("Set sweep.trials or sweep.timeout.")
        return configs

    @cached_property
    def data(self) -> Prepared:
        """Checks everything that needs no torch, and prepares the data."""
        problems = Problems()
        for config in self.variants:
            spec = self.preparer.prepare(config).spec
            with problems.noting():
                check_task(config, spec)
            with problems.noting():
                goal_of(config, spec)
        problems.raise_any()
        return self.preparer.prepare(self.config)

    @cached_property
    def goal(self) -> Goal:
        return goal_of(self.config, self.data.spec)

    @cached_property
    def sources(self) -> Sources:
        return own_sources([config.stored() for config in self.variants])

    def at(self, params: Params) -> tuple[Config, Prepared]:
        config = self.composer.config(params)
        return config, self.preparer.prepare(config)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that changes a score, and nothing that does not."""
        identity = self._scored_by(self.config)
        identity |= {
            "recipe": [RECIPE, prepare.FORMAT],
            "vectors": self.data.meta["vectors"]["revision"],
        }
        identity["code"] = {name: digest(content.hex()) for name, content in self.sources.items()}
        if self.searching:
            identity["space"] = self.space.describe()
            identity["sweep"] = self.config.sweep.model_dump(
                include={"sampler", "pruner", "limits"}
            )
            identity["sweep"] |= {"metric": self.goal.key, "maximize": self.goal.maximize}
            identity["options of the searched groups"] = digest(
                [self._scored_by(config) for config in self.variants]
            )
        return identity

    def _scored_by(self, config: Config) -> dict[str, Any]:
        stored = config.stored()
        del stored["threads"]
        for key in ("devices", "accelerator", "num_nodes", "strategy"):
            stored["trainer"].pop(key, None)
        stored["data"] |= {
            key: f"content {value[:16]}"
            for key, value in self.preparer.content(config.data).items()
        }
        return stored

    def folder_name(self, identity: dict[str, Any]) -> str:
        source = Path(self.config.data.path).stem if self.config.data.path else ""
        words = re.sub(r"[^\w-]+", "-", f"{self.name} {source[:30]}").strip("-")
        return f"{words}-{digest(identity)[:8]}"

    def header(self, kind: str) -> dict[str, Any]:
        """What a new study records about itself."""
        meta = self.data.meta
        content = digest(self.preparer.content(self.config.data) or meta["source"])
        return {
            "kind": kind,
            "goal": vars(self.goal),
            "identity": self.identity,
            "space": self.space.describe(),
            "data": {key: meta[key] for key in ("source", "spec", "rows", "notes")}
            | {"digest": content},
        }
