"""Call Quarto."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cvmlib.errors import InputError
from cvmlib.files import project_root, require_project


def render_own_runs(runs: Path) -> Path:
    """Render the page about a runs folder, and return its path."""
    if not (quarto := shutil.which("quarto")):
        raise InputError(
            "The runs are stored, but the report needs Quarto. Install it from "
            "https://quarto.org/docs/get-started/ or with `conda install -c conda-forge quarto`, "
            "or activate the environment that `make env` builds. Then run this command again."
        )
    environment = os.environ | {"CVM_RUNS": str(runs), "QUARTO_PYTHON": sys.executable}
    command = [quarto, "render", "reports/own.qmd", "--to", "html"]
    outcome = subprocess.run(
        command, cwd=require_project(), env=environment, capture_output=True, text=True
    )
    if outcome.returncode:
        raise InputError(f"The runs are stored, but Quarto failed:\n{outcome.stderr[-3000:]}")
    return project_root() / "_output" / "reports" / "own.html"
