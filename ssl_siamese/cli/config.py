"""Compose configs, and describe them in plain values."""

import difflib
import re
from collections.abc import Sequence
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf
from platformdirs import user_cache_dir

from ssl_siamese.cli.main import config_dir
from ssl_siamese.errors import InputError
from ssl_siamese.runs.folder import Job, flatten
from ssl_siamese.sweeps.naming import job_name, override_key
from ssl_siamese.sweeps.workers import parallel_jobs

# On import, because a launcher's workers import this module but do not run the command line.
for name, resolver in {
    "cache_dir": lambda: user_cache_dir("ssl-siamese", appauthor=False),
    "if_null": lambda value, result: result if value is None else None,
    "job_name": job_name,
    "parallel_jobs": parallel_jobs,
}.items():
    OmegaConf.register_new_resolver(name, cast(Any, resolver), replace=True)


def compose_config(overrides: Sequence[str]) -> DictConfig:
    """Return the config of one job, with Hydra's own part under ``hydra``."""
    with initialize_config_dir(str(config_dir()), version_base="1.3"):
        try:
            return compose("config", list(overrides), return_hydra_config=True)
        except ConfigCompositionException as error:
            if unknown := re.search(r"Could not override '([^']+)'", str(error)):
                raise InputError(_unknown_key(unknown[1], overrides)) from error
            raise


def _unknown_key(key: str, overrides: Sequence[str]) -> str:
    groups = {path.name for path in config_dir().iterdir() if path.is_dir()}
    chosen = [text for text in overrides if override_key(text) in groups]
    config = compose("config", chosen, return_hydra_config=True)
    group = key.partition(".")[0]
    choice = config.hydra.runtime.choices.get(group) if "." in key else None
    known = [*groups, *flatten(cast(Any, OmegaConf.to_container(config)))]
    siblings = [name for name in known if name.startswith(f"{group}.") and "._" not in name]
    message = f"there is no setting {key!r}" + (f" with {group}={choice}" if choice else "")
    if close := difflib.get_close_matches(key, known, n=1, cutoff=0.8):
        return f"{message}: did you mean {close[0]}?"
    return f"{message}: it has {', '.join(siblings) or 'none'}" if choice else message


def resolved(config: DictConfig) -> dict[str, Any]:
    """Return the settings that a job uses, with every reference filled in."""
    shown = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    tree = cast(dict[str, Any], OmegaConf.to_container(shown, resolve=True, throw_on_missing=True))
    del tree["preset"]
    return tree


def describe_job(settings: dict[str, Any], hydra_config: Any) -> Job:
    choices = hydra_config.runtime.choices
    return Job(
        typed=[override_key(text) for text in OmegaConf.to_container(hydra_config.overrides.task)],  # type: ignore[arg-type,union-attr]
        choices={
            group: choices[group]
            for group in choices
            if not group.startswith("hydra/") and group not in ("launcher", "tuned")
        },
        settings=flatten(settings),
    )
