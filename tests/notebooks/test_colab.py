"""notebooks/colab, away from Colab."""

import subprocess
from types import SimpleNamespace

import pytest
from places import ROOT
from stepping import Session


def message_of(caught):
    (line,) = caught.value._render_traceback_()
    return line


def test_outside_colab_it_says_what_to_change_and_then_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match="not Colab") as caught:
        Session("colab").run()
    assert "Set `folder`" in message_of(caught) and not list(tmp_path.iterdir())

    commands = []
    monkeypatch.setattr("jlt_nb.cli.main", lambda words: commands.append(words))
    Session("colab", folder="mine", only="method=er seed=0").run()
    selection = ["params/demo.yaml", "--only=method=er", "--only=seed=0"]
    assert commands[1:] == [
        ["estimate", *selection],
        ["run", *selection],
        ["figures", selection[0]],
    ]


@pytest.fixture
def install(monkeypatch):
    """The notebook's function, with a pip that only notes what it is asked for."""
    sources = []

    def pip(command, **_):
        sources.append(command[-1])
        return SimpleNamespace(returncode=int("absent" in command[-1]), stderr="Not found.")

    monkeypatch.setattr(subprocess, "run", pip)
    session = Session("colab")
    session.run(session.parameters, *session.cells[:2])
    return session["install"], sources


def test_a_clone_or_a_url_is_installed(install):
    function, sources = install
    for repository in (str(ROOT), "https://host.invalid/x", "git+https://host.invalid/x"):
        function(repository)
    assert sources == [str(ROOT.resolve()), *["git+https://host.invalid/x"] * 2]


@pytest.mark.parametrize("repository", ["", None, "no/such/folder", "https://host.invalid/absent"])
def test_a_repository_that_cannot_be_installed_gets_a_message(install, repository):
    with pytest.raises(Exception, match="`repository`") as caught:
        install[0](repository)
    assert message_of(caught) == str(caught.value)
