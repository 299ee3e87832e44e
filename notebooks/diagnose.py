# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: jupytext,-kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
# ---

# %% [markdown]
# # Where did a model that was trained elsewhere forget?
#
# We fine-tune a chat model on three tasks in turn, with Transformers' own Trainer and peft. jlt_nb
# plays no part in that. Then we hand it the three adapters, and ask whether the model's head forgot
# or its backbone did. If you have checkpoints already, go to *The diagnosis*.
#
# It takes about five minutes on two cores. The data is the bundled corpus, which a language model
# wrote and labelled, so the numbers are a demonstration and no benchmark.

# %% tags=["parameters"]
backbone = "HuggingFaceTB/SmolLM2-135M-Instruct"  # any decoder that has a chat template
epochs = 3
results = "results/diagnose"

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import pandas as pd
import peft
import transformers

from jlt_nb import Run, bwt, load_stream

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# %% [markdown]
# ## The tasks
#
# Each task has three intents. The model is asked for a request's intent, and must reply with it.

# %%
data = {"dataset": "demo", "tasks": 3, "classes_per_task": 3, "train_per_class": 10}
prompt = "What does the user want? {text}"
stream = load_stream(**data)
stream

# %% [markdown]
# ## Training with the Trainer and peft
#
# An example is one exchange in the tokenizer's own chat template. Only the reply takes loss.

# %%
tokenizer = transformers.AutoTokenizer.from_pretrained(backbone, padding_side="left")


def request(text):
    return [{"role": "user", "content": prompt.format(text=text)}]


def tokenized(text, label):
    reply = {"role": "assistant", "content": stream.label_texts[label]}
    asked = tokenizer.apply_chat_template(request(text), add_generation_prompt=True)["input_ids"]
    answered = tokenizer.apply_chat_template([*request(text), reply])["input_ids"]
    return {"input_ids": answered, "labels": [-100] * len(asked) + answered[len(asked) :]}


print(tokenizer.decode(tokenized(*stream.tasks[0].train[0])["input_ids"]))


# %% [markdown]
# After each task we save the adapter, and let the model answer every task's test texts by itself.

# %%
def own_accuracy(model, task):
    inputs = tokenizer.apply_chat_template(
        [request(example.text) for example in task.test],
        add_generation_prompt=True,
        padding=True,
        return_tensors="pt",
    ).to(model.device)
    written = model.eval().generate(**inputs, max_new_tokens=8, do_sample=False)
    replies = tokenizer.batch_decode(
        written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
    )
    labels = pd.Series([stream.label_texts[example.label] for example in task.test])
    return 100 * (labels == replies).mean()


transformers.set_seed(0)
lora = peft.LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM")
network = transformers.AutoModelForCausalLM.from_pretrained(backbone, dtype="float32")
model = peft.get_peft_model(network, lora)
arguments = transformers.TrainingArguments(
    f"{results}/.trainer",
    num_train_epochs=epochs,
    learning_rate=2e-3,
    save_strategy="no",
    disable_tqdm=True,
    dataloader_pin_memory=False,
)

checkpoints = []
own_accuracies = {}
for task in stream.tasks:
    examples = [tokenized(text, label) for text, label in task.train]
    collator = transformers.DataCollatorForSeq2Seq(tokenizer)
    trainer = transformers.Trainer(model, arguments, collator, examples)
    trainer.remove_callback(transformers.PrinterCallback)
    print(f"Task {task.index + 1}: mean loss {trainer.train().training_loss:.2f}")
    checkpoints.append(f"{results}/.trainer/after_{task.index + 1}")
    model.save_pretrained(checkpoints[-1])
    for tested in stream.tasks:
        own_accuracies[task.index + 1, tested.index + 1] = own_accuracy(model, tested)

# %% [markdown]
# ## The diagnosis
#
# The run trains nothing. It needs the model that the training started from, the checkpoints, the
# same tasks, and the same prompt.

# %%
run = Run(
    backbone=backbone,
    checkpoints=checkpoints,
    **data,
    prompt=prompt,
    chat=True,
    clustering=["kmeans"],
    layers="all",
    jlt=["anchored"],
    results=results,
)
run.finish()

# %% [markdown]
# First a check. The classifier's accuracies, after each task and on each task, should be those that
# the Trainer's model gave by itself.

# %%
classifier = run.scores.query("level == 'classifier' and score == 'acc' and trained > 0")
check = classifier.set_index(["trained", "tested"])[["value"]].rename(columns={"value": "jlt_nb"})
check["the model by itself"] = pd.Series(own_accuracies)
print("They are equal:", check.diff(axis=1).abs().max().max() < 1e-9)
check.round(1)

# %% [markdown]
# ## Did the head forget, or the backbone?
#
# The *classifier* is the model's own reply. The *probe* is a new linear layer on its features, and
# the *backbone* is scored by clustering those features. Forgetting is a column that fades below the
# diagonal. *Backward transfer (BWT)* is that fall, averaged over the old tasks.

# %%
run.heat_maps()

# %% [markdown]
# The *anchored head* is a repair that is not told the task, and keeps one text of each class.

# %%
run.transfer()[["A_T", "BWT"]].round(1)


# %% [markdown]
# ## In which layers?
#
# The BWT of the probe and of the clustering at each layer, beside the classifier's.

# %%
def backward_transfer(scores):
    return bwt(scores.pivot(index="trained", columns="tested", values="value").to_numpy())


layers = run.layers().query("score == 'acc'")
by_layer = layers.groupby(["layer", "level"]).apply(backward_transfer).unstack()
by_layer["classifier"] = run.transfer().loc["classifier", "BWT"]
axes = by_layer.plot(figsize=(6, 2.5), ylabel="BWT (points)")

# %%
head = by_layer["classifier"].iloc[-1]
worst = by_layer[["probe", "backbone"]].min()
print(
    f"The classifier's BWT is {head:.0f}. At its worst layer, the probe's is {worst['probe']:.0f} "
    f"and the clustering's is {worst['backbone']:.0f}."
)
