"""An edit to anything that a user's code reads makes its runs stale, and nothing else does."""

import linecache
import os
import shutil
import subprocess
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from places import ROOT
from safetensors.numpy import save_file
from tiny_models import finished
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from jlt_nb import Method, Run, UserError, load_results, load_study
from jlt_nb.batch.jobs import plan
from jlt_nb.cli import main
from jlt_nb.config.settings import Settings
from jlt_nb.origin import is_user_module
from jlt_nb.results import revisions
from jlt_nb.usercode.fingerprint import CodeFingerprint
from jlt_nb.usercode.source import source_hash
from jlt_nb.usercode.version import UserCode

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

MINE = '''
import dataclasses, enum, functools, logging, os, re, threading, types
from pathlib import Path
from random import shuffle
import numpy as np, pandas as pd, pydantic, torch
from jlt_nb.methods.er import ER
import own_config

@dataclasses.dataclass
class Config:
    weight: float = 0.5
    nested: dict = dataclasses.field(default_factory=lambda: {"a": [1, {"b": 2}]})

class Typed(pydantic.BaseModel):
    decay: float = 0.25

class Plain:
    def __init__(self):
        self.itself = self

class Mode(enum.Enum):
    SOFT = 11

def scaled(x, by):
    return x * by + 0

@functools.lru_cache
def cached():
    return 21

def made(by):
    return lambda x: x * by

CONFIG, PLAIN = Config(), Plain()
PLAIN.field = 31
HALVED = functools.partial(scaled, by=41)
LOSS = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
LARGE, ARRAY = torch.zeros(5000), np.zeros(5000)
LARGE[2500], ARRAY[2500] = 51, 61
TABLE = pd.DataFrame({"w": [0] * 99 + [71] + [0] * 99})
WORDS, CLOSED, RULE = {"one", "two", "three"}, made(81), re.compile("a+")
LOG, HERE, DEVICE = logging.getLogger("mine"), Path(__file__).parent, "cpu"
UNUSED = 91
LOCK = threading.Lock()

class Mine(ER):
    """Words."""
    size = 3

    @functools.cached_property
    def once(self):
        return 101

    @torch.no_grad()
    def quiet(self, default=111):
        return [cached() for _ in WORDS]

    def loss(self, batch):
        import own_inner
        from own_taken import rate
        shuffle(batch), LOG.info(HERE / "x"), os.getenv("OWN_RATE")
        Typed(), Mode.SOFT, RULE, DEVICE, LOCK
        reached = CONFIG, PLAIN, HALVED, LOSS, LARGE, ARRAY, TABLE, CLOSED
        return super().loss(batch) * own_config.SCALE * own_inner.f() * rate, reached
'''
FILES = {
    "own_method.py": MINE,
    "own_config.py": "SCALE = 121\nOTHER = 122\n",
    "own_inner.py": "K = 131\ndef f():\n    return K\n",
    "own_taken.py": "rate = 141\n",
}
EDITS = [
    *((f"{number}", f"{number}0") for number in (*range(21, 82, 10), *range(101, 142, 10))),
    ("SOFT = 11", "SOFT = 12"),
    ("0.5", "0.6"),
    ("0.25", "0.35"),
    ('"b": 2', '"b": 3'),
    ("smoothing=0.1", "smoothing=0.2"),
    ("by + 0", "by - 0"),
    ("size = 3", "size = 4"),
    ('"three"', '"four"'),
    ('"a+"', '"b+"'),
    ("torch.no_grad", "torch.enable_grad"),
    ("Mine(ER)", "Mine(ER.__base__)"),
]
HARMLESS = [
    ("class Mine", "# A comment.\n\n\nclass Mine"),
    ("        import own_inner", "        # A comment.\n\n        import own_inner"),
    ("def f():", '# A comment.\ndef f():\n    "A docstring."'),
    ("Words.", "Other words."),
    ("91", "92"),
    ("122", "123"),
    ("class Mine", "class Other(ER):\n    size = 4\n\nclass Mine"),
    ("import own_config", "import own_config, json"),
    ("def scaled(x, by):", "def scaled(x: float, by: int) -> float:"),
    ("x * by + 0", "((x*by)\n + 0)"),
    ("UNUSED =", "print('loaded')\nUNUSED ="),
]


def forget(folder):
    """As a new process would have."""
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
    for name in [name for name in sys.path_importer_cache if not Path(name).is_absolute()]:
        del sys.path_importer_cache[name]
    invalidate_caches()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget(tmp_path)


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The method's version and reads, freshly imported from a new folder after an edit."""

    def write(old="", new=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(old, new))
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        forget(tmp_path)
        code = UserCode("own_method:Mine", import_module("own_method").Mine)
        with code.running():
            import_module("own_inner"), import_module("own_taken")
        return code.version, str(sorted(code.reads.items()))

    return write


def test_every_edit_shows_in_the_files_alone(written, monkeypatch):
    found = {edit: written(*edit) for edit in [(), *EDITS]}
    reads = [own for _, own in found.values()]
    assert [edit for edit, (_, own) in found.items() if reads.count(own) > 1] == []
    # A notebook has no file, so there the version must show it.
    same = {edit[0] for edit, (version, _) in found.items() if edit and version == found[()][0]}
    # Two are in modules that it imports as it runs, and one is inside a library's object.
    assert same == {"131", "141", "smoothing=0.1"}
    monkeypatch.setenv("OWN_RATE", "2")
    assert written()[0] != found[()][0]


def test_an_environment_variable_that_a_constant_names_is_in_the_version(monkeypatch):
    def version(value):
        monkeypatch.setenv("OWN_WEIGHT", value)
        return UserCode("a:weight", weight_from_environment).version

    assert version("1") == version("1") != version("2")


WEIGHT_VARIABLE = "OWN_WEIGHT"


def weight_from_environment():
    return os.environ[WEIGHT_VARIABLE]


def test_a_harmless_edit_a_move_or_a_restart_changes_nothing(written):
    first = written()
    assert [edit for edit in HARMLESS if written(*edit) != first] == [], first
    assert written('"cpu"', '"cuda:0"')[0] == first[0]
    script = (
        "import own_method, jlt_nb.usercode.version as v;"
        "print(v.UserCode('own_method:Mine', own_method.Mine).version)"
    )
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert again.stdout.strip() == first[0], again.stderr


def test_the_hash_of_some_source_is_the_same_in_every_python():
    text = MINE + 'def shown(x, /, *, y=1):\n    return f"{x!r:>{y}} {[z for z in x]}"\n'
    assert source_hash(text, ["Mine", "shown"]) == "30c6e1230bfdaef8"


def test_a_notebooks_class_follows_its_cell_and_the_globals_that_it_reads():
    def version(cell, **values):
        name = f"<cell {hash(cell)}>"
        linecache.cache[name] = 0, None, cell.splitlines(True), name
        namespace = {"__name__": "__main__", "Method": Method} | values
        exec(compile(cell, name, "exec"), namespace)
        return CodeFingerprint(namespace["Mine"]).version

    cell = "class Mine(Method):\n  def loss(self, batch):\n    model = self.model\n    return W\n"
    first = version(cell, W=1)
    assert version(f"# Words.\n{cell}", W=1, model=2, batch=3, loss=4) == first
    assert len({first, version(cell, W=2), version(cell.replace("n W", "n -W"), W=1)}) == 3


def test_options_differ_by_value_and_by_type():
    options = [{0: 1}, {"0": 1}, {0: 1.0}, {0: True}, {0: None}, {0: float("inf")}, {0: "inf"}]
    each = (Settings.of(method="a:B", method_options={"weights": own}) for own in options)
    assert len({revisions.current(settings)["options"] for settings in each}) == len(options)


METHOD = """
import configparser, functools, glob, importlib, json, logging, os, runpy, sqlite3, sys
from pathlib import Path
import numpy as np, pandas as pd, pyarrow.parquet, safetensors.numpy, yaml
import shutil
from concurrent.futures import ThreadPoolExecutor
from tokenizers import Tokenizer
from jlt_nb import Method, load_stream
HERE = Path(__file__).parent
{top}
class Mine(Method):
    def begin_task(self, task, rows):
        {inside}
        self.notes["w"] = float({value})
"""
WAYS = {  # its value; a line at the top of the module; a line before the value
    "yaml": ('yaml.safe_load(open("c.yaml"))["w"]', "", ""),
    "at import": ("W", 'W = json.load(open("c.json"))["w"]', ""),
    "beside the module": ('(HERE / "w.txt").read_text()', "", ""),
    "a computed name": ('np.load("".join(["w.", "npy"]))', "", ""),
    "read and write": ('open("w.txt", "r+").read()', "", ""),
    "csv": ('pd.read_csv("w.csv")["w"][0]', "", ""),
    "parquet": ('pd.read_parquet("w" + ".par" + "quet")["w"][0]', "", ""),
    "pyarrow": ('pyarrow.parquet.read_table("w.parquet")["w"][0].as_py()', "", ""),
    "safetensors": ('safetensors.numpy.load_file(f"{HERE}/w.safe{\'tensors\'}")["w"][0]', "", ""),
    "sqlite": ('sqlite3.connect("w.db").execute("select w from t").fetchone()[0]', "", ""),
    "configparser": ('c["a"]["w"]', "", '(c := configparser.ConfigParser()).read("c.ini")'),
    "a cache": ("w()", '@functools.cache\ndef w(): return open("w.txt").read()', ""),
    "glob": ('len(glob.glob("many/*.txt"))', "", ""),
    "Path.glob": ('len(list(HERE.glob("many/*.txt")))', "", ""),
    "listdir": ('len(os.listdir("many"))', "", ""),
    "a module": ("helper.W", "import helper", ""),
    "a module's name": ("W", "from helper import W", ""),
    "a module within": ("helper.W", "", "import helper"),
    "a module's module": ("outer.w()", "", "import outer"),
    "after sys.path": ("deep.W", "", 'sys.path.insert(0, "lib"); import deep'),
    "import_module": ('importlib.import_module("".join(["hel", "per"])).W', "", ""),
    "load_stream": ('len(load_stream("".join(["rows", ".csv"])).classes) - 1', "", ""),
    "a thread": ('ThreadPoolExecutor().submit(Path("w" + ".txt"[:]).read_text).result()', "", ""),
    "shutil": ('open(shutil.copy("w" + ".txt"[:], f"copy{self.settings.seed}")).read()', "", ""),
    "the home's cache": ('(Path.home() / ".cache" / "w").read_text()', "", ""),
    "a compiled reader": ('Tokenizer.from_file("t.json").get_vocab_size()', "", ""),
    "run_path": ('runpy.run_path("helper.py")["W"]', "", ""),
}


def write_inputs(w):
    for folder in ("lib", "many", "../.cache"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    texts = {"c.yaml": f"w: {w}", "c.json": f'{{"w": {w}}}', "w.txt": f"{w}", "w.csv": f"w\n{w}"}
    texts |= {"c.ini": f"[a]\nw={w}", "helper.py": f"W = {w}", "lib/deep.py": f"W = {w}"}
    texts |= {"../.cache/w": f"{w}"}
    rows = [f"text {row} of {label},{label}" for label in "abc"[: w + 1] for row in range(5)]
    texts |= {"rows.csv": "\n".join(["text,label", *rows])}
    Tokenizer(WordLevel({str(token): token for token in range(w)})).save("t.json")
    texts |= {"outer.py": "import helper\ndef w(): return helper.W"}
    for name, text in (texts | {f"many/{i}.txt": "" for i in range(w)}).items():
        Path(name).write_text(text)
    np.save("w.npy", w)
    pd.DataFrame({"w": [w]}).to_parquet("w.parquet")
    save_file({"w": np.array([w])}, "w.safetensors")
    Path("w.db").unlink(missing_ok=True)
    with (database := import_module("sqlite3").connect("w.db")):
        database.execute(f"create table t as select {w} as w")
    database.close()


@pytest.fixture
def own(small, tmp_path):
    """Write `mine.py` and a study of two seeds. Returns the settings, and all readers' verdicts."""
    settings = small("bert", tasks=1, train_per_class=1, test_per_class=1, method="mine:Mine")

    def verdicts():
        forget(tmp_path)
        study = load_study("s.yaml")
        said = [status == "finished" for status in study.status()["status"]]
        read = [seed in set(load_results("results/s")["seed"]) for seed in (0, 1)]
        to_do = {job.settings.seed for job in plan(study)[0]}
        assert said == read == [seed not in to_do for seed in (0, 1)]
        return said

    def write(value, top="", inside=""):
        Path("mine.py").write_text(METHOD.format(value=value, top=top, inside=inside))
        Path("s.yaml").write_text(yaml.safe_dump({"settings": settings, "grid": {"seed": [0, 1]}}))
        return settings | {"results": "results/s"}, verdicts

    return write


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_what_a_method_reads_trains_again_and_undoing_it_does_not(own, way):
    write_inputs(1)
    settings, verdicts = own(*WAYS[way])
    first = [finished(**settings, seed=seed) for seed in (0, 1)]  # in one process
    assert verdicts() == [True, True]
    write_inputs(2)
    assert verdicts() == [False, False]
    assert finished(**settings).record.method[0]["w"] == 2
    assert verdicts() == [True, False]
    write_inputs(1)
    assert verdicts() == [True, True] and Run(**settings).folder == first[0].folder


LOGS = {
    "append": ("", 'open("log.txt", "a").write("a")'),
    "a handle": ('LOG = open("log.txt", "a")', 'print("a", file=LOG, flush=True)'),
    "logging": ('LOG = logging.FileHandler("log.txt")', "LOG.emit(logging.makeLogRecord({}))"),
    "rewrite": ("", 'Path("log.txt").write_text(Path("log.txt").read_text() + "a")'),
    "tensors": ("", 'safetensors.numpy.save_file({"a": np.random.rand(1)}, "log.safetensors")'),
    "sqlite": ("", 'sqlite3.connect("log.db").execute("create table if not exists t (a)")'),
    "save_pretrained": ("", 'self.model.backbone.save_pretrained(f"saved/{task.index}")'),
    "a warning": ("import warnings", 'warnings.warn("a")'),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("log", LOGS)
def test_a_log_and_a_move_of_the_project_leave_its_runs(own, log, tmp_path):
    write_inputs(1)
    Path("log.txt").touch()
    settings, verdicts = own('open(os.path.join(HERE, "w.txt")).read()', *LOGS[log])
    for seed in (0, 1):
        finished(**settings, seed=seed)
    with Path("mine.py").open("a") as file:
        file.write("class Other(Method):\n    size = 1\n")
    assert verdicts() == [True, True]
    os.chdir(Path.cwd().rename(tmp_path / "moved"))
    assert verdicts() == [True, True]
    Path("w.txt").write_text("2")
    assert verdicts() == [False, False]
    os.chdir(tmp_path)
    assert load_results("moved/results/s").empty
    assert not load_results(shutil.copytree("moved/results/s", "elsewhere")).empty


def test_an_edit_that_crashes_loses_nothing_once_it_is_undone(own):
    settings, verdicts = own("1")
    finished(**settings)
    own("1 / 0")
    assert verdicts() == [False, False]
    with pytest.raises(ZeroDivisionError):
        finished(**settings)
    assert load_study("s.yaml").status()["status"][0] == "failed"
    own("1")
    assert verdicts() == [True, False]


def test_a_module_that_was_edited_but_not_imported_again_is_refused(own):
    settings, _ = own("1")
    finished(**settings)
    own("2")
    with pytest.raises(UserError, match=r"mine\.py has changed since mine:Mine was imported"):
        Run(**settings)


def test_renaming_a_methods_file_trains_nothing(own):
    settings, _ = own("1")
    finished(**settings)
    Path("mine.py").rename("renamed.py")
    assert finished(**settings | {"method": "renamed:Mine"})._execution.experiment is None
    assert load_study("s.yaml", method="renamed:Mine").status()["status"][0] == "finished"


def test_state_in_a_class_is_each_runs_own_and_resumes(small):
    class Remembers(Method):
        memory = []

        def begin_task(self, task, rows):
            self.memory.extend(rows[:2])
            return rows + self.memory

    settings = small(method=Remembers)
    next(Run(**settings, results="out").steps())
    resumed = finished(**settings, results="out")
    assert resumed.losses().equals(finished(**settings).losses()) and Remembers.memory == []


def test_a_method_that_changes_a_global_has_another_version_for_each_start(own, tmp_path):
    settings, _ = own("RATE", "RATE = 1.0", "global RATE; RATE /= 2")
    first, second = (finished(**settings, seed=seed) for seed in (0, 1))
    assert [run.record.method[0]["w"] for run in (first, second)] == [0.5, 0.25]
    assert first.record.code["method"].version != second.record.code["method"].version
    forget(tmp_path)
    assert finished(**settings, seed=1).record.method[0]["w"] == 0.5


def test_a_colleagues_results_are_judged_by_their_files_and_not_by_ours(own, tmp_path):
    settings, _ = own("1")
    finished(**settings)
    theirs = Path.cwd()
    (tmp_path / "ours").mkdir()
    os.chdir(tmp_path / "ours")
    own("2")
    assert main(["merge", str(theirs / "results/s"), "merged"]) == 0
    assert not load_results(theirs / "results/s").empty and not load_results("merged").empty
    shutil.copy("mine.py", theirs / "mine.py")
    assert load_results(theirs / "results/s").empty and load_results("merged").empty


def test_a_kept_model_from_another_git_branch_is_refused(own, tmp_path):
    """Git tracks a run's record and scores, and not its checkpoint."""
    settings, _ = own('open("w.txt").read()')
    folders = []
    for branch in ("1", "2"):
        Path("w.txt").write_text(branch)
        forget(tmp_path)
        folders.append(finished(**settings | {"results": branch}, keep_model=True).folder)
    shutil.copy(folders[0] / "checkpoint.safetensors", folders[1])
    with pytest.raises(UserError, match="another version of its method"):
        Run(**settings | {"results": "2"}, keep_model=True).predictor()


def test_an_edited_built_in_method_is_a_users_and_trains_again(small, tmp_path):
    shutil.copytree(ROOT / "jlt_nb", "jlt_nb")
    settings = small("bert", tasks=1, method="lwf", results="out")
    finished(**settings)
    file = Path("jlt_nb/methods/new_classes.py")  # which LwF extends
    file.write_text(file.read_text().replace("return outputs.among(classes)", "return outputs"))
    script = f"import jlt_nb; run = jlt_nb.Run(**{settings}); print(run, run.settings.method)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "0 tasks measured jlt_nb.methods.lwf:LwF" in printed.stdout, printed.stderr


def test_a_library_that_was_installed_with_target_is_no_users_code(tmp_path, monkeypatch):
    for name in ("installed_here", "written_here"):
        Path(f"{name}.py").write_text("")
    Path("installed_here-1.0.dist-info").mkdir()
    Path("installed_here-1.0.dist-info/RECORD").write_text("installed_here.py,,\n")
    monkeypatch.syspath_prepend(Path.cwd())
    assert [
        is_user_module(import_module(name).__name__) for name in ("installed_here", "written_here")
    ] == [False, True]
