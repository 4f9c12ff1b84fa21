"""A virtual environment for each forum, with the forum from PyPI and this project's wheel."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
CACHE = ROOT / ".cache" / "forums"
SITES = ROOT / "tests" / "forums" / "sites"
CURRENT_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Host(NamedTuple):
    """A forum's latest release, and the newest Python and Django that it supports."""

    requirements: list[str]
    python_version: str
    django_version: str


HOSTS = {
    # Askbot imports `cgi`, which Python 3.13 removed, and does not declare its replacement.
    "askbot": Host(["askbot==0.14.*", "legacy-cgi"], "3.14", "5.2"),
    "machina": Host(["django-machina==1.3.*"], "3.15", "6.1"),
    "misago": Host(["Misago==0.39.*"], "3.12", "4.2"),
    "spirit": Host(["django-spirit==0.14.*"], "3.15", "5.2"),
}

# Gigabytes of packages that no forum pins are linked from the environment that runs the suite.
# These are name prefixes. The second group is compiled for one Python version.
PORTABLE_PACKAGES = ("nvidia", "sympy", "transformers")
COMPILED_PACKAGES = ("lightgbm", "numpy", "scikit-learn", "scipy", "torch")


def run_command(*command, **options):
    process = subprocess.run(
        command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    assert process.returncode == 0, process.stdout
    return process.stdout


def build_wheel(output_directory):
    run_command(sys.executable, "-m", "build", "--wheel", "--outdir", output_directory, ROOT)
    return next(output_directory.glob("*.whl"))


def find_python(version):
    """Return the first `pythonX.Y` on PATH that starts. A version manager's shim may not."""
    if version == CURRENT_PYTHON:
        return sys.executable
    for directory in os.get_exec_path():
        python = shutil.which(f"python{version}", path=directory)
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    raise FileNotFoundError(
        f"No working python{version} is on PATH. Install Python {version}, or activate it in your "
        "version manager."
    )


def install_forum(forum, wheel):
    """Create or update the forum's environment, install `wheel` in it, and return its Python."""
    host, environment = HOSTS[forum], CACHE / forum
    python, stamp = environment / "bin" / "python", environment / "host.txt"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    if not (python.exists() and stamp.exists() and stamp.read_text() == repr(host)):
        run_command(
            find_python(host.python_version), "-m", "venv", "--clear", "--without-pip", environment
        )
        run_command(*pip, *host.requirements, f"django=={host.django_version}.*")
        stamp.write_text(repr(host))
    link_shared_packages(environment, host.python_version)
    run_command(*pip, "--force-reinstall", "--no-deps", wheel)
    run_command(*pip, "--constraint", ROOT / "constraints.txt", wheel)
    return python


def link_shared_packages(environment, python_version):
    """Link packages into a `.pth` directory. Pip counts them as installed, and removes none."""
    link_directory = environment / "shared"
    shutil.rmtree(link_directory, ignore_errors=True)
    link_directory.mkdir()
    prefixes = PORTABLE_PACKAGES + (COMPILED_PACKAGES if python_version == CURRENT_PYTHON else ())
    targets = set()
    for package in distributions():
        if package.name.startswith((*prefixes, "triton")):
            names = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
            if package.name == "triton":  # only a GPU uses it, so pip's metadata is enough
                names = {name for name in names if name.endswith(".dist-info")}
            targets |= set(map(package.locate_file, names))
    for target in targets:
        (link_directory / target.name).symlink_to(target)
    site_packages = environment / "lib" / f"python{python_version}" / "site-packages"
    (site_packages / "shared.pth").write_text(str(link_directory.resolve()))
