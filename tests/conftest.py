import os
import shutil
from pathlib import Path

import pytest

from cvmlib.data.phantom import write_phantoms
from cvmlib.template import create_study


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """A tiny dataset. Tests that change it take `folder`."""
    root = tmp_path_factory.mktemp("data") / "radiografías de prueba"
    write_phantoms(root, {"train": 18, "valid": 7, "test": 9}, seed=1)
    return root


@pytest.fixture
def folder(phantoms, tmp_path):
    return shutil.copytree(phantoms, tmp_path / "data")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A new study, as the working folder."""
    root = tmp_path / "my study"
    create_study(root)
    monkeypatch.chdir(root)
    monkeypatch.delenv("CVM_RUNS")
    return root


@pytest.fixture(scope="session")
def real_data():
    if not (path := os.environ.get("CVM_TEST_DATA")):
        pytest.skip("set CVM_TEST_DATA to a copy of Aariz")
    return Path(path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # The other tests run without it.

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        if os.environ.get("CI"):
            pytest.fail("CI must test the pages, but has no `chromium` on the PATH")
        pytest.skip("needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
