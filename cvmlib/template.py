"""The sources that make a folder a study. A wheel holds them; a checkout is its own template."""

import shutil
from pathlib import Path

from cvmlib.errors import InputError
from cvmlib.files import atomically

# Notebooks are named one by one, since an executed one beside them may show radiographs.
# .gitignore names them too.
_SOURCES = [
    *(f"notebooks/{name}.ipynb" for name in ("train", "audit", "locator", "stage", "metrics")),
    *("params/*.yml", "profiles/*/config.yaml", "reports/*.qmd", "reports/*.bib", "reports/*.scss"),
    *("_quarto.yml", "Snakefile", ".gitignore"),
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
