"""Certificates, and Secrets as `millrace run` finds them."""

import subprocess
from pathlib import Path

import pytest
from support.program import ROOT, Millrace


class Certificates:
    """What tests/lab/certificates has made in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.trust = {"ca.crt": (folder / "ca.crt").read_text()}
        """The keys of a Secret that trusts the server."""
        self.identity = {
            f"tls.{it}": (folder / f"client.{it}").read_text() for it in ("crt", "key")
        }
        """The keys of a Secret that the server trusts."""


def make_certificates(folder: Path) -> Certificates:
    subprocess.run([ROOT / "tests/lab/certificates", folder], check=True)
    return Certificates(folder)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def strangers(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    """Certificates of an authority that no server knows."""
    return make_certificates(tmp_path_factory.mktemp("strangers"))


def write_secret(millrace: Millrace, keys: dict[str, str]) -> str:
    """Writes the job's Secret, or some of its keys anew, and gives the setting that names it."""
    folder = millrace.folder / "secrets/access"
    folder.mkdir(parents=True, exist_ok=True)
    for key, value in keys.items():
        (folder / key).write_text(value)
    return "secretRef: {name: access}"
