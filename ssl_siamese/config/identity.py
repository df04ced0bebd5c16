"""Which settings make a run the run that it is."""

from collections.abc import Mapping
from typing import Any

from ssl_siamese.config.compose import shipped_settings

# These say where a run is carried out and who watches it, not what it computes.
PLACEMENT_KEYS = (
    "data_dir",
    "dataset.data_dir",
    "device",
    "jobs_per_gpu",
    "save_seconds",
    "logger",
    "trainer.accelerator",
    "trainer.default_root_dir",
    "trainer.detect_anomaly",
    "trainer.devices",
    "trainer.enable_model_summary",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "trainer.num_nodes",
    "trainer.profiler",
    "trainer.strategy",
    "trainer.sync_batchnorm",
)


def is_under(key: str, *sections: str) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def identifying(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not is_under(key, *PLACEMENT_KEYS)}


def completed(settings: Mapping[str, Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    """Add the keys that an upgrade has brought since these were stored, at their defaults."""
    defaults = flatten(shipped_settings(choices))
    # A key that the user has made a mapping of is not missing.
    sections = {key.rpartition(".")[0] for key in settings}
    return {k: v for k, v in defaults.items() if k not in sections} | dict(settings)


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Return ``{"a.b": 1}`` for ``{"a": {"b": 1}}``."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
