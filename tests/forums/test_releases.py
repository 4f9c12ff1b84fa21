"""A system check reports a release of a forum that its adapter does not support."""

import sys
from types import ModuleType

import pytest

from cqa_insights.checks import check_setup
from cqa_insights.forums import BUILT_IN_ADAPTERS
from cqa_insights.forums.releases import SUPPORTED_RELEASES, check_release


@pytest.fixture
def install_package(monkeypatch):
    def install(name, **attributes):
        package = ModuleType(name)
        vars(package).update(attributes)
        monkeypatch.setitem(sys.modules, name, package)

    return install


def test_every_built_in_adapter_lists_its_releases():
    assert SUPPORTED_RELEASES.keys() == BUILT_IN_ADAPTERS.keys()


@pytest.mark.parametrize(
    ("forum", "attributes", "expected"),
    [
        ("misago", {"__version__": "0.39.6"}, []),
        ("askbot", {"VERSION": (0, 13, 1)}, []),
        ("misago", {"__version__": "0.40.0"}, [("E201", "misago 0.40.0")]),
        ("misago", {"__version__": "1.0"}, [("E201", "misago 1.0")]),
        ("askbot", {"VERSION": (0, 15, 0)}, [("W201", "askbot 0.15.0")]),
        ("spirit", {"__version__": "0.12.0.dev0"}, [("W201", "spirit 0.12.0")]),
        ("spirit", {}, [("W201", "spirit of an unknown version")]),
    ],
)
def test_an_unsupported_release_is_named(forum, attributes, expected, install_package):
    install_package(forum, **attributes)
    for message, (code, release) in zip(check_release(forum), expected, strict=True):
        assert message.id == f"cqa_insights.{code}"
        assert message.msg.endswith(f"with {release}.")


def test_machinas_release_is_read_from_its_metadata(tmp_path, monkeypatch):
    directory = tmp_path / "django_machina-1.4.0.dist-info"
    directory.mkdir()
    (directory / "METADATA").write_text("Name: django-machina\nVersion: 1.4.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    [message] = check_release("machina")
    assert "machina 1.4.0" in message.msg


def test_an_incompatible_release_is_reported_instead_of_an_import_error(
    install_package, configure, caplog
):
    install_package("misago", __version__="0.40.0")
    configure(FORUM="misago")
    assert "does not work with misago 0.40.0" in caplog.text
    [message] = check_setup()
    assert message.id == "cqa_insights.E201"
    assert "Install misago 0.39" in message.hint
