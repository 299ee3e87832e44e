"""Whatever is done to a results folder, every reader agrees and no finished score is lost."""

import itertools
import random
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
import yaml
from tiny_models import finished

from jlt_nb import Run, UserError, load_results, load_study
from jlt_nb.batch.jobs import plan
from jlt_nb.cli import main
from jlt_nb.report import read_results
from jlt_nb.results.folder_store import FolderStore
from jlt_nb.scores import Score

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

MINE = """
from jlt_nb import Method
class Mine(Method):
    def loss(self, batch):
        return super().loss(batch[: int(open("size.txt").read())]) * {sign}
"""
VERSIONS = [(size, sign) for size in (1, 4) for sign in (1, -1)]
EXTRAS = [{}, {"clustering": ["agglomerative"]}, {"jlt": ["replay"]}]
SEEDS = (0, 1)


class Killed(BaseException):
    pass


def cells(table):
    return set(table[list(Score._fields)].itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(2))
def test_any_history_of_a_results_folder(small, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    rng, history = random.Random(seed), [VERSIONS[0]]
    usual = small("bert", tasks=2, train_per_class=4, method="historic:Mine")
    done = {key: set() for key in itertools.product(VERSIONS, SEEDS)}  # scores once seen stored
    Path("results/s").mkdir(parents=True)

    def restart():
        size, sign = history[-1]
        Path("size.txt").write_text(str(size))
        Path("historic.py").write_text(MINE.format(sign=sign))
        sys.modules.pop("historic", None)
        for holder in list(FolderStore._open_stores.values()):
            holder.close()

    @cache
    def right(version, seed):
        return cells(finished(**usual | EXTRAS[1] | EXTRAS[2], seed=seed).scores)

    def some():
        return usual | {"seed": rng.choice(SEEDS), "results": "results/s"} | rng.choice(EXTRAS)

    def run():
        values = some()
        done[history[-1], values["seed"]] |= cells(finished(**values).scores)

    def stop():
        next(Run(**some()).steps())

    def edit():
        history.append(rng.choice(VERSIONS))

    def undo():
        history.append(history[-2:][0])

    def merge():
        values = some() | {"results": "elsewhere"}
        finished(**values) if rng.random() < 0.7 else next(Run(**values).steps())
        restart()
        breaking(lambda: main(["merge", "elsewhere", "results/s"]), rng.choice([4, 99]))

    def breaking(work, within):
        """One rename fails. After a kill, so does every later one."""
        at, count, kill = rng.randrange(within), itertools.count(), rng.random() < 0.5

        def failing(rename):
            def renamed(*paths):
                if (now := next(count)) == at or (kill and now > at):
                    raise Killed if kill else OSError(28, "No space left on device")
                return rename(*paths)

            return renamed

        with monkeypatch.context() as patch, suppress(Killed, UserError):
            for name in ("replace", "rename"):
                patch.setattr(Path, name, failing(getattr(Path, name)))
            work()

    def fail():
        breaking(lambda: finished(**some()), rng.choice([6, 18]))

    def check():
        table = load_results("results/s")
        for extra in EXTRAS:
            content = {"settings": usual | extra, "grid": {"seed": list(SEEDS)}}
            Path("s.yaml").write_text(yaml.safe_dump(content))
            study = load_study("s.yaml")
            assert {run.status for run in study.survey().left_out} <= {"stale", "twin"}
            statuses, drawn = study.status()["status"], read_results("s.yaml").scores
            to_do = {job.settings.seed for job in plan(study)[0]}
            for seed, settings in zip(SEEDS, study.runs, strict=True):
                read = cells(own := table[table["seed"] == seed])
                assert len(read) == len(own) and read == cells(drawn[drawn["seed"] == seed])
                assert done[history[-1], seed] <= read <= right(history[-1], seed)
                done[history[-1], seed] = read
                has = settings.asked() <= {f"{level}/{variant}" for level, variant, *_ in read}
                assert has == (statuses[seed] == "finished") == (seed not in to_do)

    for step in rng.choices([run, stop, edit, undo, merge, fail, fail], k=18):
        restart()
        step()
        restart()
        check()
    assert sum(map(bool, done.values())) > 1
