"""Turns groups, an overlay file and overrides into configs."""

import copy
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from sweeplab.config.locations import BUNDLED, config_groups
from sweeplab.config.overrides import spelled
from sweeplab.config.schema import Config, flattened, validate
from sweeplab.errors import Problems, UsageError, listing, suggestion
from sweeplab.storage import digest

OmegaConf.register_new_resolver(
    "if_vectors", lambda source, yes, no: yes if source else no, replace=True
)


class Composer:
    """One command's settings. `config(params)` gives the config of one point of a space."""

    def __init__(
        self, overrides: Sequence[Override], overlay: Path | None, config_dirs: Sequence[Path]
    ) -> None:
        self.overrides, self.config_dirs = list(overrides), config_dirs
        self.groups = config_groups(config_dirs)
        self._overlay = _read_overlay(overlay) if overlay else {}
        self._composed: dict[str, tuple[DictConfig, dict[str, str]]] = {}
        # The loader is used directly: `initialize` is global and fails inside a Hydra app, and it
        # would let a bundled file hide a user's file of the same name.
        setup_globals()
        if not version.VersionBase.instance().getbase() or not version.base_at_least("1.2"):
            version.setbase("1.3")
        search_path = create_config_search_path(str(BUNDLED / "conf"))
        for folder in config_dirs:
            if not folder.is_dir():
                raise UsageError(f"--config-dir {folder} is not a folder.")
            search_path.prepend("user", f"file://{folder.resolve()}", SearchPathQuery("main"))
        self._loader = ConfigLoaderImpl(search_path)

    def config(self, params: Mapping[str, Any] | None = None) -> Config:
        return validate(self.values(params))

    def values(self, params: Mapping[str, Any] | None = None, resolve: bool = True) -> dict:
        params = params or {}
        node = self._compose(params)[0]
        try:
            if settings := {k: v for k, v in params.items() if k not in self.groups}:
                node = copy.deepcopy(node)
                for key, value in settings.items():
                    OmegaConf.update(node, key, value, merge=False, force_add=True)
            values = OmegaConf.to_container(node, resolve=resolve, throw_on_missing=resolve)
        except OmegaConfBaseException as error:
            raise UsageError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
        assert isinstance(values, dict)
        return values

    def choices(self, params: Mapping[str, Any] | None = None) -> dict[str, str]:
        """The option in force for each config group."""
        return self._compose(params or {})[1]

    def _compose(self, params: Mapping[str, Any]) -> tuple[DictConfig, dict[str, str]]:
        # Only a change of group needs Hydra again, which takes 50 ms.
        chosen = {key: spelled(value) for key, value in params.items() if key in self.groups}
        if (key := digest(chosen)) not in self._composed:
            self._composed[key] = self._load(chosen)
        return self._composed[key]

    def _load(self, chosen: dict[str, str]) -> tuple[DictConfig, dict[str, str]]:
        groups = [o for o in self.overrides if o.key_or_group in self.groups]
        lines = [str(o.input_line) for o in groups if o.key_or_group not in chosen]
        lines += [f"{group}={option}" for group, option in chosen.items()]
        lines = self._overlay_lines({*chosen, *(o.key_or_group for o in groups)}) + lines
        try:
            node = self._loader.load_configuration("config", lines, RunMode.RUN, from_shell=False)
        except MissingConfigException as error:
            group, _, option = (error.missing_cfg_file or "").rpartition("/")
            options = self.groups.get(group, [])
            raise UsageError(
                f"{group}={option} does not exist. Options: {listing(options)}."
                + suggestion(option, options, f"{group}=")
            ) from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise UsageError(str(error).strip()) from None
        with open_dict(node):
            choices = dict(node.pop("hydra").runtime.choices)
        problems = Problems()
        for override in self.overrides:
            if override.key_or_group not in self.groups:
                with problems.noting():
                    self._apply(override, node)
        problems.raise_any()
        return node, {group: choices[group] for group in self.groups if choices.get(group)}

    def _overlay_lines(self, overridden: set[str]) -> list[str]:
        if not self._overlay:
            return []
        # A section with a `_target_` is whole: it replaces the group's default, unless the
        # command line picks another option.
        whole = {
            name
            for name, section in self._overlay.items()
            if name in self.groups and isinstance(section, dict) and "_target_" in section
        }
        dropped = overridden & (whole | {"scheduler", "loss", "embeddings"})
        kept = {name: value for name, value in self._overlay.items() if name not in dropped}
        name = f"file_{digest(kept)}"
        ConfigStore.instance().store(name, kept, group="overlay", package="_global_")
        return [f"+overlay={name}", *(f"~{group}" for group in sorted(whole - overridden))]

    def _apply(self, override: Override, node: DictConfig) -> None:
        key = override.key_or_group
        known = flattened(OmegaConf.to_container(node))  # type: ignore[arg-type]
        exists = any(name == key or name.startswith(f"{key}.") for name in known)
        if not (exists or override.is_add() or override.is_force_add()):
            raise unknown_key(key, [*known, *self.groups])
        try:
            ConfigLoaderImpl._apply_overrides_to_config([override], node)
        except (HydraException, OmegaConfBaseException) as error:
            raise UsageError(str(error).strip()) from None


def unknown_key(key: str, known: Sequence[str]) -> UsageError:
    section = key.rpartition(".")[0]
    near = [name for name in known if name.rpartition(".")[0] == section and "._" not in name]
    keys = f" Keys: {listing((name.rpartition('.')[2] for name in near), 30)}." if near else ""
    same_end = [name for name in known if name.endswith(f".{key}")]
    hint = f" Did you mean {same_end[0]}?" if same_end else suggestion(key, known)
    return UsageError(f"{key} is not a config key.{hint}{keys}")


def _read_overlay(path: Path) -> dict[str, Any]:
    try:
        content = OmegaConf.to_container(OmegaConf.create(path.read_text("utf-8-sig")))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError, AssertionError) as error:
        raise UsageError(f"{path} is not valid YAML: {re.sub(r'[ ]+', ' ', str(error))}") from None
    if not isinstance(content, dict):
        raise UsageError(f"{path} should hold keys and values, not a list.")
    if "hydra" in content:
        raise UsageError(f"{path} has a hydra section. Move its sweeper's params to sweep.space.")
    return {str(key): value for key, value in content.items()}
