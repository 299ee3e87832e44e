import pytest
from stepping import without_rendering


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty project, in which exhibits are not rendered."""
    monkeypatch.chdir(tmp_path)
    without_rendering(monkeypatch)
    return tmp_path
