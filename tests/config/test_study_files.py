"""What a study file or a command line says is what runs, or is refused."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from papermill.translators import PythonTranslator

from jlt_nb import UserError, load_study
from jlt_nb.batch.jobs import injectable
from jlt_nb.cli import _overrides
from jlt_nb.config.settings import Settings

WORDS = st.text() | st.sampled_from(["0", "no", "true", "1e-5", "null", "2026-01-01", "=", "<<"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | WORDS
VALUES = st.recursive(
    SCALARS, lambda own: st.lists(own) | st.dictionaries(st.integers() | WORDS, own), max_leaves=8
)
ALIASES = "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10 if n else 'x'}]\n" for n in range(10))


def study(tmp_path, text, **overrides):
    (tmp_path / "s.yaml").write_text(text)
    return load_study(tmp_path / "s.yaml", **overrides)


@given(st.dictionaries(st.sampled_from(["a", "b"]), VALUES))
def test_options_come_through_papermill_as_they_were(options):
    injected = {}
    exec(
        PythonTranslator.codify(injectable(Settings.of(method="m:M", method_options=options))),
        {},
        injected,
    )
    assert repr(Settings.of(**injected).method_options) == repr(options)


def test_options_are_the_same_from_python_a_file_and_the_command_line(tmp_path):
    text = "{weights: {0: 1.0}, clip: .inf, day: 2026-01-01, on: no, rate: 1e-3, n: 010}"
    options = {"weights": {0: 1.0}, "clip": math.inf, "day": "2026-01-01", "on": "no"}
    options |= {"rate": 0.001, "n": 10}
    from_file = study(tmp_path, f"settings: {{method: 'm:M', method_options: {text}}}")
    from_words = study(tmp_path, "{}", **_overrides(["method=m:M", f"method_options={text}"]))
    for (settings,) in (from_file.runs, from_words.runs):
        assert repr(settings.method_options) == repr(options)
    assert from_file.runs[0].stored()["method_options"]["clip"] == "inf"


@pytest.mark.parametrize("method", ["m:M", "derpp"])
def test_a_numpy_number_is_an_option_like_any_other(method):
    given, plain = ({"logit_weight": kind(0.25)} for kind in (np.float32, float))
    stored = [Settings.of(method=method, method_options=own).stored() for own in (given, plain)]
    assert stored[0] == stored[1]


def test_anchors_and_merge_keys_work(tmp_path):
    loaded = study(tmp_path, "grid: [&a {seed: 1, lr: 1e-3}, {<<: *a, seed: 2}]")
    assert [(run.seed, run.lr) for run in loaded.runs] == [(1, 0.001), (2, 0.001)]


def test_a_blocks_options_add_to_the_studys_for_the_same_method(tmp_path):
    text = "settings: {method: derpp, method_options: {logit_weight: 0.9}}\n"
    grid = "grid: [{method_options: {replay_weight: 0.1}}, {method: clser, method_options: {}}]"
    same, other = study(tmp_path, text + grid).runs
    assert same.method_options == {"logit_weight": 0.9, "replay_weight": 0.1, "per_class": 1}
    assert other.method_options["logit_weight"] == 0.1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASES, "aliases written out"),
        ("a: &a {x: *a}", "aliases written out"),
        ("a: " + "[" * 40 + "]" * 40, "30 deep"),
        ("a: " + "[" * 600 + "]" * 600, "30 deep"),
        (f"a: [{'1,' * 100_001}]", "over 100,000 values"),
        ("#" * 500_001, "longer than"),
        (f"grid: {{seed: {list(range(300))}, epochs: {list(range(1, 301))}}}", "90,000 runs"),
        ("slurm: {minutes: 2:00:00}", "minutes = '2:00:00'"),
        ("a: !!binary /w==", "type binary"),
        ("a: !!python/name:os.getcwd ''", "of type python"),
        ("a: !!int abc", "not valid YAML"),
        ("a: !!bool abc", "not valid YAML"),
        ("a: 0x_", "not valid YAML"),
        ("a: " + "9" * 5000, "not valid YAML"),
        ("results: ~nobody-at-all/x", "unknown user"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_mean_a_study_gets_a_message(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text)


@pytest.mark.parametrize(
    ("word", "rate"), [("add=mine:Mine", 1e-4), ("add={method: mine:Mine, lr: 3e-5}", 3e-5)]
)
def test_add_leaves_a_study_its_runs_and_gives_it_a_block_more(tmp_path, word, rate):
    text = "settings: {lr: 1e-4, seed: [0, 1]}\ngrid: {method: er, method_options: {per_class: 2}}"
    before, after = study(tmp_path, text).runs, study(tmp_path, text, **_overrides([word])).runs
    assert after[:2] == before
    assert [(own.method, own.seed, own.lr, own.method_options) for own in after[2:]] == [
        ("mine:Mine", seed, rate, {}) for seed in (0, 1)
    ]
