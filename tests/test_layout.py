"""The rules of docs/architecture.md hold."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYOUT = (ROOT / "docs/architecture.md").read_text()
PACKAGES = re.findall(r"^  (\w+)/ ", LAYOUT, re.MULTILINE)


def sources(package):
    return {path: path.read_text() for path in (ROOT / "hbfl" / package).rglob("*.py")}


def test_a_package_imports_only_from_those_above_it():
    assert set(PACKAGES) == {path.parent.name for path in ROOT.glob("hbfl/*/__init__.py")}
    for number, package in enumerate(PACKAGES):
        for path, text in sources(package).items():
            imported = set(
                re.findall(r"^\s*(?:lazy )?(?:from|import) hbfl\.(\w+)", text, re.MULTILINE)
            )
            assert imported <= set(PACKAGES[: number + 1]), path


def test_only_kernels_call_pytorchs_private_functions():
    for package in set(PACKAGES) - {"kernels"}:
        for path, text in sources(package).items():
            assert not re.search(r"torch(\.\w+)*\._[a-zA-Z]|torch\.ops", text), path


def test_commands_start_without_torch_and_imports_leave_the_environment():
    program = """
import importlib, os, sys
from hbfl.__main__ import COMMANDS
for name in COMMANDS:
    importlib.import_module(f"hbfl.cli.{name}")
assert "torch" not in sys.modules
import pytorch_lightning, torch._dynamo, transformers
before = dict(os.environ)
import hbfl.pipeline.experiment
assert os.environ == before, os.environ.keys() - before.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
