"""An edit to anything that a user's code reads changes its fingerprint, and nothing else does."""

import subprocess
import sys
from importlib import import_module, invalidate_caches

import pytest

from jlt_nb.revisions import of_code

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
UNUSED, LOCK = 91, threading.Lock()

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
        shuffle(batch), LOG.info(HERE / "x"), np.load(HERE / "weights.npy"), os.getenv("OWN_RATE")
        Typed(), Mode.SOFT, RULE, DEVICE
        reached = CONFIG, PLAIN, HALVED, LOSS, LARGE, ARRAY, TABLE, CLOSED
        return super().loss(batch) * own_config.SCALE * own_inner.f() * rate, reached
'''
FILES = {
    "own_method.py": MINE,
    "own_config.py": "SCALE = 121\nOTHER = 122\n",
    "own_inner.py": "K = 131\ndef f():\n    return K\n",
    "own_taken.py": "rate = 141\n",
    "weights.npy": "151",
}
EDITS = [
    *((f"{number}", f"{number}0") for number in (*range(21, 82, 10), *range(101, 152, 10))),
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
    ('"cpu"', '"cuda:0"'),
]


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The fingerprint of the method, freshly imported from a new folder after an edit."""

    def write(old="", new=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(old, new))
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        invalidate_caches()
        try:
            return of_code(import_module("own_method").Mine)
        finally:
            for name in FILES:
                sys.modules.pop(name.removesuffix(".py"), None)

    return write


def test_every_edit_gives_a_fingerprint_of_its_own(written, monkeypatch):
    found = {edit: written(*edit) for edit in [(), *EDITS]}
    monkeypatch.setenv("OWN_RATE", "2")
    found["environment"] = written()
    assert [code.unknown for code in found.values() if code.unknown] == []
    revisions = [code.revision for code in found.values()]
    assert [edit for edit, code in found.items() if revisions.count(code.revision) > 1] == []


def test_a_comment_a_move_or_a_restart_changes_nothing(written):
    first = written()
    assert [edit for edit in HARMLESS if written(*edit) != first] == []
    script = "import own_method, jlt_nb.revisions as r; print(r.of_code(own_method.Mine).revision)"
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert again.stdout.strip() == first.revision, again.stderr


@pytest.mark.parametrize(
    ("code", "said"),
    [("LOCK", "a lock"), ("globals()['UNUSED']", "a call of globals"), ("eval('1')", "of eval")],
)
def test_what_cannot_be_identified_is_named(written, code, said):
    assert said in written("Typed(),", f"{code},").unknown


def test_options_differ_by_value_and_by_type():
    options = [{0: 1}, {"0": 1}, {0: 1.0}, {0: True}, {0: None}, {0: float("inf")}, {0: "inf"}]
    assert len({of_code(len, {"weights": own}).options for own in options}) == len(options)
