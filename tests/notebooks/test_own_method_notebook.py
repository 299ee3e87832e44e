"""notebooks/own_method, on a tiny model."""

import pandas as pd
import pytest
from stepping import Session, files, without_rendering
from tiny_models import finished

from jlt_nb import load_study
from jlt_nb.batch.exhibits import chosen


def test_the_guide_exports_follows_an_edit_and_its_study_repeats_its_runs(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    without_rendering(monkeypatch)
    session = Session("own_method", seeds=[0], weights=[0, 1e4], export="final")
    session.edit('"minilm"', repr(tiny("bert"))).edit("tasks=3", "tasks=2").edit("1e-4", "3e-3")
    session.edit("per_class=10", "per_class=3").edit("epochs=3", "epochs=2").run()
    assert capsys.readouterr().out.count(". Task 2/2") == 2 + 4 + 1  # a line for each run
    heads = session["table"].set_index("variant")["fair"]
    assert heads[["per_task", "Gaussians(correction=1.0)"]].tolist() == [False, True]

    exported = files("figures")
    assert session.exhibits.keys() == {"own_method_table", "own_method_curve"}
    table = pd.read_csv("figures/own_method/own_method_table.csv").set_index("arm")
    assert list(table.index) == ["Base", "ER", "ACE", "MAS"] and table["Margin"].notna().all()
    session.run(*reversed(session.cells))
    assert files("figures") == exported and "Task 2/2" not in capsys.readouterr().out

    code = [cell for cell in session.cells if cell.startswith(("import", "class ", "def margin"))]
    (tmp_path / "guides_methods.py").write_text("\n".join(code))
    study_file = session["study_file"].replace("my_methods", "guides_methods")
    (tmp_path / "mine.yaml").write_text(study_file)
    (ace,) = (run for run in load_study("mine.yaml").runs if run.method.endswith("ACE"))
    again = finished(**ace.stored()).transfer()
    assert again["A_T"].tolist() == pytest.approx(table.loc["ACE", ["A_T", "Margin"]], abs=1e-3)

    capsys.readouterr()
    edited = session.cell("class ACE").replace("+ replayed", "+ 2 * replayed")
    session.run(edited, session.cell("own_method_table"))
    assert capsys.readouterr().out.startswith("ACE on ")

    (tmp_path / "all.yaml").write_text("grid: {seed: 0}")
    assert "own_method" not in {path.stem for path in chosen(load_study("all.yaml"), [], {})}
