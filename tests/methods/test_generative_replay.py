"""LAMOL, L2KD, LAMOL_KD and PCLL."""

import pytest
import torch
from tiny_models import identical, weights
from torch.distributions import kl_divergence
from torch.nn.functional import cross_entropy, gelu

from jlt_nb.methods import lamol, pcll
from jlt_nb.methods.base import split
from jlt_nb.models.generation import _pick

EOS, ANS, GEN = 2, 700, 701


def predicted(model, sequences, shifts=None):
    """Logits and targets for sequences given as (free tokens, tokens that take loss)."""
    logits, targets = [], []
    for i, (free, scored) in enumerate(sequences):
        inputs = model.embeddings(torch.tensor([[*free, *scored]])) + (
            0 if shifts is None else shifts[i]
        )
        logits.append(
            model.head(model.backbone(inputs_embeds=inputs).last_hidden_state[0])[
                len(free) - 1 : -1
            ]
        )
        targets += scored
    return torch.cat(logits), torch.tensor(targets)


def ce(model, sequences, shifts=None):
    return cross_entropy(*predicted(model, sequences, shifts))


def kd(student, teacher, sequences, tau, shifts=None):
    s, r = ((predicted(m, sequences, shifts)[0] / tau).softmax(-1) for m in (student, teacher))
    return tau**2 * (r * (r / s).log()).sum(-1).mean()


def starred(loss, form, rows, per_task=True):
    """QA + 0.25 LM, with LAMOL's two forms spelt out."""
    parts = [
        (form.tokens(r.text), form.tokens(form.labels[r.label]), r.task * per_task) for r in rows
    ]
    qa = [([*text, ANS], [*label, EOS]) for text, label, _ in parts]
    lm = [([GEN + task], [*text, ANS, *label, EOS]) for text, label, task in parts]
    return loss(qa) + 0.25 * loss(lm)


def mixed(experiment):
    new, old = experiment.rows["train"][1][::4], experiment.rows["train"][0][::5]
    return new, [row._replace(replayed=True) for row in old]


@pytest.mark.parametrize("name", ["lamol_g", "lamol_t"])
def test_lamol_loss(live, name):
    experiment = live(method=name)
    method, (new, old) = experiment.method, mixed(experiment)
    expected = starred(lambda s: ce(method.model, s), method.form, new + old, name == "lamol_t")
    torch.testing.assert_close(method.loss(new + old), expected)


def test_lamol_without_its_lm_term_is_plain_cross_entropy(live):
    experiment = live(method="lamol_t", method_options={"lm_weight": 0, "sample_ratio": 0})
    method, rows = experiment.method, experiment.rows["train"][0]
    torch.testing.assert_close(method.loss(rows), method.model(rows).cross_entropy())


@pytest.mark.parametrize("name", ["l2kd", "lamol_kd"])
def test_distillation_goes_to_the_right_rows(live, name):
    experiment = live(method=name, learnt=1)
    method, (new, old) = experiment.method, mixed(experiment)
    method.teacher = live(method=name).method.model
    distilled, fitted = (new, old) if name == "l2kd" else (old, new)
    expected = starred(lambda s: kd(method.model, method.teacher, s, 2), method.form, distilled)
    expected += starred(lambda s: ce(method.model, s), method.form, fitted)
    torch.testing.assert_close(method.loss(new + old), expected)
    method.teacher = method.model.frozen_copy()
    assert abs(method.loss(distilled)) < 1e-5  # KD(s, s) = 0, and a part with no rows adds 0


def test_l2kds_teacher_learns_the_new_task_alone_and_is_then_dropped(live):
    experiment = live(method="l2kd", learnt=1, epochs=4)
    method, (old, new, _) = experiment.method, experiment.rows["train"]
    student = weights(method.model)
    method.begin_task(experiment.tasks[1], new)
    assert identical(student, weights(method.model))
    assert method.teacher(new).cross_entropy() < method.model(new).cross_entropy()
    assert method.teacher(old).cross_entropy() > method.model(old).cross_entropy()
    assert experiment.learn(experiment.tasks[1])[0]["kept"] == {"rows": 0, "bytes": 0}


def test_lamol_kd_without_samples_is_lamol_t(live):
    pair = (
        live(method=m, learnt=2, method_options={"sample_ratio": 0})
        for m in ("lamol_kd", "lamol_t")
    )
    torch.testing.assert_close(*(weights(e.method.model) for e in pair), atol=0, rtol=0)


def test_samples_are_shared_among_old_tasks_and_need_exactly_one_ans(live, monkeypatch):
    experiment = live(method="lamol_t", method_options={"sample_ratio": 0.5})
    method, form = experiment.method, experiment.method.form
    text, real, odd = form.tokens("hello"), form.tokens("set alarm"), form.tokens("odd")

    def scripted(model, openings, room, top_k):
        assert [row.ids for row in openings] == [(GEN,)] * 2 + [(GEN + 1,)] * 2  # ⌊⌊5⌋ / 2⌋ each
        assert top_k == 20
        return [[*text, ANS, *real], text, [*text, ANS, *odd], [ANS, *text, ANS]]

    monkeypatch.setattr(lamol, "generate", scripted)
    assert method.pseudo_rows(experiment.tasks[0], experiment.rows["train"][0]) == []
    rows = method.pseudo_rows(experiment.tasks[2], experiment.rows["train"][2])
    assert [(row.task, row.label, row.replayed) for row in rows] == [(0, 0, True), (1, -1, True)]
    examples = [["hello", "set alarm"], ["hello", "odd"]]
    assert method.notes["samples"] == {
        "asked": 4,
        "well_formed": 2,
        "real_label": 1,
        "examples": examples,
    }


@pytest.mark.parametrize("name", ["lamol_g", "l2kd", "lamol_kd", "pcll"])
def test_a_run_survives_no_valid_sample(live, monkeypatch, name):
    for module in (lamol, pcll):
        monkeypatch.setattr(module, "generate", lambda model, prompts, *a, **k: [[]] * len(prompts))
    tally = live(method=name, learnt=2).method.notes["samples"]
    assert (tally["asked"], tally["well_formed"]) == (2, 0)


def test_sampling_keeps_to_the_top_k_and_the_nucleus():
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05]).log().expand(500, -1)
    torch.manual_seed(0)
    assert set(_pick(logits, 3, 1.0).tolist()) == {0, 1, 2}
    assert set(_pick(logits, 4, 0.7).tolist()) == {0, 1}


def pcll_loss(method, rows, teacher, ramp):
    model, form, latent = method.model, method.form, method.latent
    question = [0, *form.tokens('In the current task, which intent category best describes: "')]
    texts = [form.tokens(f" {row.text}") for row in rows]
    labels = [[*form.tokens(f" {form.labels[row.label]}"), EOS] for row in rows]
    asked = [question + text + form.tokens(' "? Answer:') for text in texts]

    def fit(sequences, shifts=None):
        return ce(model, sequences, shifts) + (
            kd(model, teacher, sequences, 1, shifts) if teacher else 0
        )

    def gaussian(layer, ids):
        hidden = model.backbone(input_ids=torch.tensor([ids])).last_hidden_state[0]
        return layer(gelu(hidden @ latent.attention.weight[0]).softmax(0) @ hidden).chunk(2)

    mean_p, log_p = gaussian(latent.prior, [*question, EOS])
    mean_q, log_q = map(
        torch.stack,
        zip(*(gaussian(latent.posterior, [*question, *t, EOS]) for t in texts), strict=True),
    )
    shifts = 0.1 * latent.projection(mean_q + (log_q / 2).exp() * torch.randn(mean_q.shape))
    kl = (
        ((log_p - log_q + (log_q.exp() + (mean_q - mean_p) ** 2) / log_p.exp() - 1) / 2)
        .sum(1)
        .mean()
    )
    pairs = list(zip(asked, labels, strict=True))
    language = fit(pairs) + 0.5 * fit([(a[:1], a[1:] + label) for a, label in pairs])
    return language + 0.6 * (fit([(question, [*t, EOS]) for t in texts], shifts) + 0.01 * ramp * kl)


def test_pcll_loss(live):
    experiment = live(method="pcll", learnt=1, max_length=128, method_options={"vae_weight": 0.6})
    method, (new, old) = experiment.method, mixed(experiment)
    method.teacher = live(method="pcll").method.model
    torch.nn.init.normal_(method.latent.posterior.weight, std=0.2)  # makes the KL term count
    method.step, method.steps = 45, 100
    torch.manual_seed(0)
    expected = pcll_loss(method, new, None, 0.5) + pcll_loss(method, old, method.teacher, 0.5)
    torch.manual_seed(0)
    torch.testing.assert_close(method.loss(new + old), expected)
    assert kl_divergence(method._prior(), method._prior()).abs().max() == 0


@pytest.mark.parametrize("weight", [0, 1])
def test_the_vae_trains_exactly_when_it_is_on(live, weight):
    options = {"method": "pcll", "method_options": {"vae_weight": weight}}
    before, after = (weights(live(learnt=n, **options).method.latent) for n in (0, 2))
    assert {not torch.equal(before[name], after[name]) for name in before} == {bool(weight)}


def test_pcll_samples_with_the_latent_and_labels_without_it(live, monkeypatch):
    method = live(method="pcll").method
    texts = ["one two three", "one two three", "too short", "no label here"]

    def scripted(model, prompts, room, shift=None, **sampling):
        if not sampling:
            assert shift is None
            return [method.form.tokens(label) for label in (" a", " a", " b", "")]
        assert sampling == {"top_k": 20, "top_p": 0.95} and not torch.equal(shift[0], shift[1])
        return [method.form.tokens(text) for text in texts]

    monkeypatch.setattr(pcll, "generate", scripted)
    assert method.sample([0] * 4) == [("one two three", "a"), None, None, None]


def test_pcll_adds_a_separate_cycled_batch_of_samples_to_each_step(live):
    experiment = live(method="pcll")
    new, old = experiment.rows["train"][1], mixed(experiment)[1]
    parts = map(split, experiment.method.epochs(new + old, 1).drawn[0])
    assert [(len(a), len(b)) for a, b in parts] == [(4, 4), (4, 4), (2, 4)]
