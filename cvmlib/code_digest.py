"""Tell the released training code from any other, so that an edit never passes for a stored run."""

import ast
import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from cvmlib.errors import InputError
from cvmlib.files import digest

# The digest of the code as it is released. tests/test_training.py says when and how to renew it.
RELEASED = "1330df85ded1"
# All of the library that can change a prediction.
_DECIDES_PREDICTIONS = ("data", "locator", "model", "training", "stats/calibration.py")


def source_digest(*parts: str, root: Path = Path(__file__).parent) -> str:
    """Of these files and packages of the library, without their prose and layout."""
    paths = [root / part for part in parts]
    files = [file for path in paths for file in (path, *path.rglob("[!.]*.py")) if file.is_file()]
    # Jupyter keeps its own copies of edited files in a hidden folder.
    names = {file.relative_to(root).as_posix(): file for file in files}
    return digest({name: _shape(parse_file(f)) for name, f in names.items() if "/." not in name})


def tree_digest(tree: ast.Module) -> str:
    return digest(_shape(tree))[:12]


@cache
def library_digest() -> str:
    """Kept, since a process goes on running the code that it imported, whatever is edited later."""
    return source_digest(*_DECIDES_PREDICTIONS)


def code_digest(cells: Iterable[str], parameters: Collection[str]) -> str:
    """Of the library and of a notebook's cells. The values of its `parameters` do not count."""
    statements = [statement for cell in cells for statement in _statements(cell)]
    # Parameters are set, by hand or by papermill, before the settings are read from them.
    opening = list(takewhile(lambda s: "training_settings(" not in ast.unparse(s), statements))
    assignment = re.compile(rf"({'|'.join(parameters)})(: .*)? = ")
    own = [statement for statement in opening if not assignment.match(ast.unparse(statement))]
    return digest(library_digest(), _shape(own + statements[len(opening) :]))[:12]


def training_cells(notebook: Path) -> list[str]:
    """The code that has run, or is running, when the notebook names its run."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{notebook}: not a notebook ({error})") from error
    for position, cell in enumerate(code, start=1):
        if re.search(r"(?m)^[^#\n]*train_once\(", cell):
            return code[:position]
    raise outdated_notebook(f"{notebook} never calls `train_once`")


def outdated_notebook(sign: str) -> InputError:
    from cvmlib.template import sources

    present = sources()["notebooks/train.ipynb"]
    return InputError(f"{sign}, so it is of an earlier release. Replace it with {present}.")


def parse_file(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno or 1}: {error.msg}") from None


def _statements(cell: str) -> list[ast.stmt]:
    with suppress(SyntaxError):
        return list(filter(_is_code, ast.parse(cell).body))
    from IPython.core.inputtransformer2 import TransformerManager

    # A kernel keeps each cell with its magics, such as %time, turned into Python.
    with suppress(SyntaxError):
        return list(filter(_is_code, ast.parse(TransformerManager().transform_cell(cell)).body))
    # A cell that is no Python does nothing but fail.
    return []


def _is_code(node: object) -> bool:
    """As opposed to a docstring."""
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _shape(node: object) -> object:
    """Unlike `ast.dump`, this leaves out the empty fields that new versions of Python add."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _shape(value) for name, value in ast.iter_fields(node) if value}
        return [type(node).__name__, {name: shape for name, shape in fields.items() if shape}]
    if isinstance(node, list):
        return [_shape(item) for item in node if _is_code(item)]
    return node
