"""BibTeX entries for the methods, datasets and backbones that some runs used."""

from collections.abc import Iterable
from importlib.resources import files

from jlt_nb.report.hyperparameters import hyperparameters
from jlt_nb.report.labels import family_of
from jlt_nb.results.record import Record

BIBLIOGRAPHY = "exhibits.bib"


def known_references() -> list[tuple[list[str], str]]:
    """Each entry of references.bib, after the names that it is cited for."""
    text = files("jlt_nb.report").joinpath("references.bib").read_text("utf-8")
    _, *blocks = text.strip().split("\n\n")
    references = []
    for block in blocks:
        comment, _, entry = block.partition("\n")
        references.append((comment.removeprefix("%").split(), entry))
    return references


def bibliography(records: Iterable[Record]) -> str:
    """A .bib file for these runs. A comment above each entry says what it is cited for."""
    used = {"always"}
    for record in records:
        settings = hyperparameters(record).values
        used.add(record.asked_by().extends)
        used.add(record.settings["dataset"])
        used.add(family_of(record.settings["backbone"]))
        if "lr" in settings:
            used.add("adamw")
        if settings.get("lora"):
            used.add("lora")
    blocks = []
    for names, entry in known_references():
        cited_for = [name for name in names if name in used]
        if cited_for == ["always"]:
            blocks.append(f"% For BWT and FWT at three levels, and JLT\n{entry}\n")
        elif cited_for:
            blocks.append(f"% For {', '.join(cited_for)}\n{entry}\n")
    return "\n".join(blocks)
