"""Settings: composing them from ``conf/``, comparing them, and building the library's objects."""

from pathlib import Path


def config_dir() -> Path:
    """Return ``conf/``: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
