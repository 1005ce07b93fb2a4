"""The sources that make a folder a study. A wheel holds them; a checkout is its own template."""

import shutil
from pathlib import Path

from cvmlib.errors import InputError
from cvmlib.files import atomically

# Notebooks are named one by one, since an executed one beside them may show radiographs.
# .gitignore names them too.
_NOTEBOOKS = "train", "losses", "audit", "locator", "stage", "metrics"
# A lab gets its own report, and not our article.
_REPORT = ["own.qmd", "own/*.qmd", "sections/*.qmd", "_imports.qmd", "_print.qmd", "*.yml", "*.bib"]
_REPORT += ["*.scss", "journal.docx", "scripts/list_sections.py"]
_SOURCES = [
    *(f"notebooks/{name}.ipynb" for name in _NOTEBOOKS),
    *("params/*.yml", "profiles/*/config.yaml", "_quarto.yml", "Snakefile", ".gitignore"),
    *(f"reports/{name}" for name in _REPORT),
]


def sources() -> dict[str, Path]:
    """Each file, by its path within a study."""
    package = Path(__file__).parent
    root = package / "sources" if (package / "sources").is_dir() else package.parent
    paths = [path for pattern in _SOURCES for path in sorted(root.glob(pattern))]
    return {path.relative_to(root).as_posix(): path for path in paths}


def create_study(folder: Path) -> None:
    """The folder may hold other things, such as data, but no file is ever replaced."""
    files = sources()
    present = {name for name in files if (folder / name).exists()}
    changed = [n for n in sorted(present) if (folder / n).read_bytes() != files[n].read_bytes()]
    if changed:
        raise InputError(
            f"{folder}: already has its own {', '.join(changed)}, so nothing was written. "
            "Choose another folder."
        )
    for name, source in files.items():
        if name not in present:
            with atomically(folder / name) as draft:
                shutil.copyfile(source, draft)
