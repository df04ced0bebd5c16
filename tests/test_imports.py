import ast
from pathlib import Path

import pytest

import ssl_siamese

PACKAGE = Path(ssl_siamese.__file__).parent
# A part may import those after it.
ORDER = ["cli", "app", "export", "experiments", "estimator", "config", "engine", "methods"]
ORDER += ["distributed", "evaluation", "models", "data", "labeling", "io"]
# The last part that may import each.
LAST_USER = {"hydra": "config", "omegaconf": "config", "lightning": "engine"}


def imports(part):
    for file in [*PACKAGE.glob(f"{part}/**/*.py"), *PACKAGE.glob(f"{part}.py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("part", ORDER)
def test_imports_point_one_way(part):
    found, above = list(imports(part)), ORDER[: ORDER.index(part)]
    assert found
    assert not [name for name in found if name[0] == "ssl_siamese" and name[1] in above]
    assert not [name for name in found if LAST_USER.get(name[0]) in above]
