"""The command line, with real kernels."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
import yaml
from tiny_models import finished

from jlt_nb import load_results, load_study
from jlt_nb.batch.kernels import Kernels
from jlt_nb.batch.local import worker_environments
from jlt_nb.batch.status import seconds_left
from jlt_nb.cli import main
from jlt_nb.notebooks import available
from jlt_nb.results.record import Record
from jlt_nb.results.stored_run import StoredRun

# Waits in a step of task 2 while a file exists and no signal has come, so that a test can act at a
# known moment.
GATED = """
import os, signal, time
from jlt_nb.methods.er import ER

def is_asked_to_stop():
    return signal.getsignal(signal.SIGTERM).__self__.received

class Gated(ER):
    def after_step(self):
        self.notes["steps"] = self.notes.get("steps", 0) + 1
        gate = f"gate{self.task_number}"
        while self.notes["steps"] == 10 and os.path.exists(gate) and not is_asked_to_stop():
            open("waiting", "w").close()
            time.sleep(0.1)
"""


@pytest.fixture
def study(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*grid, **keys):
        content = {"settings": small(), "grid": list(grid) or [{}], **keys}
        (tmp_path / "s.yaml").write_text(yaml.safe_dump(content))
        return "s.yaml"

    return write


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_study_runs_past_a_failure_and_nothing_runs_twice(
    study, small, tmp_path, data_root, capsys
):
    results = 'odd {name} "$HOME"'
    file = study({"dataset": "tacred"}, {"max_length": 5}, {"method": "er"}, results=results)
    assert main(["run", file, "--jobs", "2"]) == 1
    printed = capsys.readouterr().out
    assert "LDC2018T24" in printed and "leaves no room" in printed
    assert printed.count("/3 done") == 3 and "\r" not in printed
    (notebook,) = (tmp_path / results).glob("*/run.ipynb")
    outputs = nbformat.read(notebook, as_version=4).cells[-1].outputs
    assert "image/png" in outputs[-1].data
    expected = finished(**small(method="er")).scores
    assert load_results(results)[expected.columns].equals(expected)

    assert main(["status", file]) == 0
    printed = capsys.readouterr().out
    assert "1 finished, 0 partial, 2 failed, 0 pending" in printed and "leaves no room" in printed
    assert main(["run", file, "dataset=demo", "max_length=64", "method=er"]) == 0
    assert "1 finished, 0 to do" in capsys.readouterr().out


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_kernel_and_resumes_bit_identically(
    study, small, tmp_path, capsys, stop
):
    (tmp_path / "gated.py").write_text(GATED)
    (tmp_path / "gate2").touch()
    gated = {"method": "gated:Gated", "epochs": 4}  # steps enough to prove two checkpoints
    file, settings = study(gated), small(**gated)
    with subprocess.Popen(
        [sys.executable, "-m", "jlt_nb", "run", file],
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            wait_for((tmp_path / "waiting").exists)
            kernels = psutil.Process(command.pid).children(recursive=True)
            assert main(["run", file]) == 0
            assert "already working on it" in capsys.readouterr().out
            with pytest.raises(ValueError, match="Another process"):
                finished(**settings, results="results/s")
        finally:
            command.send_signal(stop)
        assert "Traceback" not in command.communicate(timeout=60)[1]
    wait_for(lambda: not any(map(alive, kernels)), 20)
    assert kernels and command.returncode != 0
    assert load_study(file).status()["status"].tolist() == ["partial"]
    (tmp_path / "gate2").unlink()
    resumed = finished(**settings, results="results/s")
    printed = capsys.readouterr().out
    assert "Resuming after task 1" in printed
    assert ("Resuming task 2's training after step" in printed) == (stop == signal.SIGTERM)
    assert resumed.scores.equals(finished(**small(method="er", epochs=4)).scores)


def test_a_study_follows_data_that_is_changed_back_or_moved(study, small, tmp_path):
    folders = {}
    for word in ("old", "new"):
        (tmp_path / "a.csv").write_text(f"text,label\n{word} one,x\n{word} two,x\n")
        folders[word] = finished(**small(dataset="a.csv", tasks=1), results="results/s").folder
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("text,label\nold one,x\nold two,x\n")
        file = study({"dataset": name, "tasks": 1})
        assert main(["run", file]) == 0
        assert load_study(file).stored()[0][1].folder.path == folders["old"]
    both = load_study(study({"dataset": ["a.csv", "b.csv"], "tasks": 1})).stored()
    assert [(run.folder.path, run.record.settings["dataset"]) for _, run in both] == [
        (folders["old"], "a.csv"),
        (folders["old"], "b.csv"),
    ]


def papermill(*words):
    command = [sys.executable, "-m", "papermill", available()["run"], "out.ipynb", *words]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})


def test_plain_papermill_refuses_a_misspelt_parameter(study, tmp_path):
    done = papermill("-p", "epocs", "1")
    assert done.returncode and "Did you mean 'epochs'" in done.stderr
    assert not (tmp_path / "results").exists()


def test_plain_papermills_parameters_reach_the_stored_settings(study, tiny, tmp_path):
    given = {"backbone": tiny("bert"), "epochs": 1, "tasks": 1, "lr": 1e-4, "seed": 3, "anchors": 0}
    words = [word for key, value in given.items() for word in ("-p", key, str(value))]
    done = papermill(*words, "-p", "clustering", "gmm,deep", "-p", "probe", "false")
    assert done.returncode == 0, done.stderr
    (record,) = tmp_path.glob("results/notebook/*/run.json")
    stored = json.loads(record.read_text())["settings"]
    assert stored == stored | given | {"clustering": ["gmm", "deep"], "probe": False}


def test_workers_divide_the_threads_and_take_a_gpu_each(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    shares = [
        (share["OMP_NUM_THREADS"], share["CUDA_VISIBLE_DEVICES"])
        for share in worker_environments(2)
    ]
    assert shares == [("4", "4"), ("4", "6")]


def test_status_tells_apart_runs_that_share_a_name(study, capsys):
    file = study(
        {"lr": [0.1, 0.2]},
        {"method": "er"},
        {"method": "seq_star", "method_options": [{}, {"cosine": False}]},
        {"dataset": ["en/data.csv", "de/data.csv"]},
    )
    assert main(["status", file]) == 0
    lines = capsys.readouterr().out.splitlines()[:7]
    assert [line.partition("seed0")[2] for line in lines] == [
        " (lr 0.1)",
        " (lr 0.2)",
        "",
        " (cosine True)",
        " (cosine False)",
        " (dataset en/data.csv)",
        " (dataset de/data.csv)",
    ]


def test_time_left_goes_by_finished_runs_of_the_same_kind(study):
    a, b, c, d = load_study(study({"method": ["base", "er"], "seed": [0, 1]})).runs
    done = {"status": "finished", "measures": ["classifier/"]}
    half = Record({}, trained=1, data={"tasks": [[], []]})
    runs = [
        (a, Record({}, seconds={"x": 10}, **done)),
        (b, None),
        (c, Record({}, seconds={"x": 100}, **done)),
        (d, half),
    ]
    assert seconds_left([(s, r and StoredRun(None, r)) for s, r in runs]) == [10, 50]


def test_time_left_makes_no_guess_from_another_backbone(study, small, capsys):
    finished(**small(), results="done")
    for backbones in ([], ["pythia-410m"], ["minilm", "pythia-410m"]):
        file = study({"seed": [0, 1]}, *({"backbone": b} for b in backbones), results="done")
        main(["status", file])
        printed = capsys.readouterr().out
        assert "left on one worker" in printed
        assert f"for 1 of {1 + len(backbones)} runs" in printed
        assert ("jlt-nb estimate" in printed) == bool(backbones)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rn"], "Did you mean 'run'"),
        (["run", "absent.yaml"], "Cannot read the study file"),
        (["run", "s.yaml", "epocs=1"], "Did you mean 'epochs'"),
        (["run", "s.yaml", "epochs"], "key=value"),
        (["figures", "s.yaml", "figure_2"], "Did you mean 'figure_02'"),
        (["figures", "s.yaml"], "no finished run"),
        (["data", "absent.csv"], "no file or folder"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(study, capsys, words, message):
    study()
    assert main(words) == 2
    assert message in capsys.readouterr().err


def test_reading_studies_and_results_never_imports_torch(study):
    script = (
        "import sys; from jlt_nb.cli import main\n"
        "from jlt_nb.report import *\n"
        "for words in ('--help', 'status s.yaml', 'run s.yaml method=x', 'data demo'):\n"
        "    main(words.split())\n"
        "assert 'torch' not in sys.modules"
    )
    study()
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_data_prints_json(capsys):
    assert main(["data", "demo", "--json", "tasks=2"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["train"], printed["test"], len(printed["classes"])) == (160, 80, 8)
    assert sum(printed["tasks"], []) == printed["classes"]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params").mkdir()
    (tmp_path / "params/demo.yaml").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "params/demo.yaml").read_text() == "mine"
    assert all(
        (tmp_path / name).exists()
        for name in ("params/quick.yaml", "notebooks/run.ipynb", "notebooks/run.py")
    )


@pytest.mark.parametrize(("scratch", "transport"), [(None, "ipc"), ("x" * 100, "tcp")])
def test_a_kernel_takes_no_port_that_another_could_race_for(
    tmp_path, monkeypatch, scratch, transport
):
    if scratch:  # too long a path for a socket
        (tmp_path / scratch).mkdir()
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / scratch))
    notebook = nbformat.v4.new_notebook(metadata={"language_info": {"name": "python"}})
    notebook.cells = [nbformat.v4.new_code_cell("print(get_ipython().kernel.parent.transport)")]
    nbformat.write(notebook, tmp_path / "in.ipynb")
    Kernels().execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}, {})
    assert nbformat.read(tmp_path / "out.ipynb", 4).cells[-1].outputs[0].text == f"{transport}\n"


def test_a_console_that_lacks_a_labels_letters_gets_their_escapes(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("text,label\na,λ\nb,λ\n", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["data", str(tmp_path / "data.csv")]) == 0
    console.flush()
    assert rb"\u03bb" in console.buffer.getvalue()
