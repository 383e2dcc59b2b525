import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("citehop", "jobs", "models", "featurestore", "engine", "schemas", "data")


def test_an_installed_wheel_is_whole_and_runs_outside_the_checkout(tmp_path, course_folder):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    files = [path.relative_to(source) for folder in FOLDERS for path in (source / folder).rglob("*.*")]
    written = {Path(file.name) if file.parts[0] == "citehop" else file for file in files}
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert {path.relative_to(site / "citehop") for path in (site / "citehop").rglob("*.*")} == written
    program = f"""
import sys
from importlib.metadata import version
import citehop
from citehop.jobs.cli import main
main(["--help"], standalone_mode=False)
assert not {{"numpy", "pandas", "pyarrow", "numba", "pydantic"}} & sys.modules.keys(), "--help imports too much"
assert citehop.__version__ == version("citehop")
print(citehop.ingest({str(course_folder)!r})["reads"], citehop.jobs.__file__)
"""
    environment = {**os.environ, "PYTHONPATH": str(site)}
    for folder in (tmp_path, source):  # in the checkout, its folder `citehop` comes first on the path
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert str(site) in done.stdout, done.stderr
