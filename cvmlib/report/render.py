"""What a lab's own report holds, and calling Quarto to write it."""

import os
import shutil
import subprocess
import sys
from itertools import compress
from pathlib import Path

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from cvmlib.checking import describe_problems
from cvmlib.errors import InputError
from cvmlib.files import atomically, project_root, require_project, results_folder, runs_folder
from cvmlib.runs.publish import published_studies
from cvmlib.runs.results import Results
from cvmlib.runs.survey import is_superseded, survey_runs
from cvmlib.stager.outputs import check_replaceable, checksum_of, write_receipt


class About(BaseModel, coerce_numbers_to_str=True):
    """Our keys of `reports/about.yml`. The title, the authors and any others are Quarto's."""

    cohort: str = ""
    evaluations: list[Path] = []


def about() -> About:
    path = project_root() / "reports" / "about.yml"
    try:
        return About.model_validate(YAML(typ="safe", pure=True).load(path) or {})
    except YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {describe_problems(error)}") from None


def own_studies() -> tuple[list[Results], list[str], list[str]]:
    """Those in the runs folder or else a lab's published ones; damaged runs; superseded studies."""
    found, damaged = survey_runs(runs_folder())
    is_old = [is_superseded(results, found[:k]) for k, results in enumerate(found)]
    studies = [results for results, old in zip(found, is_old, strict=True) if not old]
    if not studies and not (project_root() / "reports" / "published.qmd").exists():
        studies = list(published_studies(results_folder()).values())
    for position, results in enumerate(studies):
        if results.plan.dataset.fingerprint == studies[0].plan.dataset.fingerprint:
            studies[position] = results.with_dataset(cohort=about().cohort)
    return studies, damaged, sorted({results.plan.name for results in compress(found, is_old)})


def render_own_runs(runs: Path, export: bool = False) -> Path:
    """The page's path. With `export`, a Word file and a folder of figures and tables join it."""
    if not (quarto := shutil.which("quarto")):
        raise InputError(
            "The runs are stored, but the report needs Quarto. Install it from "
            "https://quarto.org/docs/get-started/ or with `conda install -c conda-forge quarto`, "
            "or activate the environment that `make env` builds. Then run `cvm report`."
        )
    root = require_project()
    if not (root / "reports" / "about.yml").exists():
        raise InputError(
            f"The runs are stored, but {root / 'reports'} is of an earlier release. Move its .qmd "
            "and .scss files and _quarto.yml elsewhere, and run `cvm init .` for the present ones."
        )
    for folder in about().evaluations:
        if not (root / folder / "predictions.csv").is_file():
            raise InputError(f"reports/about.yml: {folder} holds no results of `cvm evaluate`.")
    page = root / "_output" / "reports" / "own.html"

    def render(kind: str, **more: str) -> None:
        environment = os.environ | {"CVM_RUNS": str(runs), "QUARTO_PYTHON": sys.executable, **more}
        command = [quarto, "render", "reports/own.qmd", "--to", kind]
        outcome = subprocess.run(command, cwd=root, env=environment, capture_output=True)
        if outcome.returncode:
            said = outcome.stderr[-3000:].decode(errors="replace")
            raise InputError(f"The runs are stored, but Quarto failed:\n{said}")

    render("html")
    if export:
        # Authors are likely to edit these.
        check_replaceable(word := page.with_suffix(".docx"))
        check_replaceable(files := page.with_name("own-figures-and-tables"), is_folder=True)
        with atomically(files) as draft:
            draft.mkdir()
            render("docx", CVM_EXPORT=str(draft))
            write_receipt(word, checksum_of(word))
            shutil.rmtree(files, ignore_errors=True)
        write_receipt(files, checksum_of(files))
    return page
