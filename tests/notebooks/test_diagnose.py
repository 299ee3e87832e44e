"""notebooks/diagnose, executed on a tiny chat model."""

import nbformat
import transformers
from places import ROOT
from tiny_models import CHAT_TEMPLATE

from jlt_nb import load_results
from jlt_nb.batch.kernels import Kernels


def test_its_accuracies_are_those_of_the_trainers_model(tiny, tmp_path):
    backbone = tmp_path / "model"
    source = tiny("llama", hidden_size=64)
    transformers.AutoModelForCausalLM.from_pretrained(source).save_pretrained(backbone)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, pad_token="<pad>")
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(backbone)
    parameters = {"backbone": str(backbone), "epochs": 25, "results": str(tmp_path / "results")}
    Kernels().execute(ROOT / "notebooks/diagnose.ipynb", tmp_path / "out.ipynb", parameters, {})
    cells = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells
    printed = "".join(
        output.get("text", "") for cell in cells for output in cell.get("outputs", ())
    )
    assert "They are equal: True" in printed
    scores = load_results(tmp_path / "results").query("level == 'classifier' and score == 'acc'")
    assert scores["value"].max() > 0
