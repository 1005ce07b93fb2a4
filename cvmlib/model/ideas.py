"""A researcher's own loss or network: `ideas.smooth` is `smooth` in the study folder's ideas.py."""

import ast
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from cvmlib.code_digest import parse_file, tree_digest
from cvmlib.errors import InputError, unknown
from cvmlib.files import project_root


def is_named_like_one(name: str) -> bool:
    """So is a timm backbone with its weights, such as resnet18.tv_in1k."""
    return bool(re.fullmatch(r"[\w-]+\.\w+", name))


def file_of(name: str) -> Path:
    return project_root() / f"{name.partition('.')[0]}.py"


def code_of(name: str) -> str:
    """The digest of the file that defines it, which is read and not run."""
    return tree_digest(_read(name))


@cache
def load(name: str, code: str) -> Callable:
    """Run the file, if it still has this digest. Only training may call this."""
    tree, path = _read(name), file_of(name)
    if tree_digest(tree) != code:
        raise InputError(f"{path}: changed after the settings were read. Run the notebook again.")
    module = sys.modules[f"idea_{code}"] = ModuleType(f"idea_{code}")
    module.__file__ = str(path)
    exec(compile(tree, path, "exec"), vars(module))
    return getattr(module, name.partition(".")[2])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn any failure into a message with the file, and the line if it happened there."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        path, frames = str(file_of(name)), traceback.extract_tb(error.__traceback__)
        places = [path, *(f"{path}, line {f.lineno}" for f in frames if f.filename == path)]
        raise InputError(f"{places[-1]}: {name} failed. {type(error).__name__}: {error}") from error


def _read(name: str) -> ast.Module:
    path, wanted = file_of(name), name.partition(".")[2]
    tree = parse_file(path)
    defined = [name for statement in tree.body for name in _names(statement)]
    if wanted not in defined:
        raise InputError(f"{path}: {unknown('name', wanted, defined)}")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module in [getattr(node, "module", None) or each.name for each in node.names]:
                beside = path.parent / module.partition(".")[0]
                is_local = beside.with_suffix(".py").exists() or any(beside.glob("*.py"))
                if is_local and beside.name != "cvmlib":
                    raise InputError(
                        f"{path}, line {node.lineno}: imports {module} from the study folder. "
                        "Move that code into this file, since no other enters a run's identity."
                    )
    return tree


def _names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]
