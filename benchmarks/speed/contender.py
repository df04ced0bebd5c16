"""Call one function of this package, in the process whose peak memory is read."""

import json
import os
import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    scratch, call = sys.argv[1:]
    target, *arguments = json.loads(call)
    function = pkgutil.resolve_name(f"benchmarks.speed.{target}")
    os.chdir(scratch)
    Path("returned.json").write_text(json.dumps(function(*arguments)))
