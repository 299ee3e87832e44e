"""The relation streams: FewRel and TACRED."""

from pathlib import Path
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.data.benchmarks.downloads import pinned, supplied
from jlt_nb.data.corpus import Corpus, Texts, by_class, count_rows, hold_out
from jlt_nb.data.files.reading import parse_json, read_bytes
from jlt_nb.data.relations import with_markers
from jlt_nb.errors import UserError, unknown

FEWREL_FILES = ("train_wiki", "val_wiki")
FEWREL_SOURCES = (*FEWREL_FILES, "wiki80")
TACRED_LEFT_OUT = ("no_relation", "per:country_of_death")
TACRED_RELATIONS = 40
TACRED_WORDING = {  # the replacements that turn a relation's name into its label text
    "per:": "person related: ",
    "org:": "organization related: ",
    "cities_of_residence": "city of residence",
    "stateorprovince": "state or province",
    "_": " ",
}
BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


def fewrel(settings: Settings) -> Corpus:
    sources = settings.sources or _default_fewrel_sources()
    for source in sources:
        if source not in FEWREL_SOURCES:
            raise unknown("FewRel source", source, FEWREL_SOURCES)
    if "wiki80" not in sources:
        return _original_fewrel(sources)
    if len(sources) > 1:
        raise UserError("Wiki80 repeats FewRel's sentences, so it must be the only source.")
    return _wiki80()


def _default_fewrel_sources() -> tuple[str, ...]:
    """FewRel's original files, unless Wiki80 is supplied and they are not."""
    if supplied("fewrel/wiki80/*") and not supplied("fewrel/train_wiki.json"):
        return ("wiki80",)
    return FEWREL_FILES


def _original_fewrel(sources: tuple[str, ...]) -> Corpus:
    departures = [f"no {name}.json" for name in FEWREL_FILES if name not in sources]
    # A relation is a Wikidata property. This file gives each property's name and description.
    properties = parse_json(pinned("fewrel/pid2name.json", departures), "pid2name.json")
    texts: Texts = {}
    for source in FEWREL_FILES:
        if source not in sources:
            continue
        rows_by_property = parse_json(pinned(f"fewrel/{source}.json", departures), source)
        for property_id, rows in rows_by_property.items():
            relation = properties[property_id][0]
            texts[relation] = [
                with_markers(row["tokens"], _first_mention(row["h"]), _first_mention(row["t"]))
                for row in rows
            ]
    train_and_validation, test = hold_out(texts, "test", share=1 / 5)
    train, validation = hold_out(train_and_validation, "validation", share=1 / 4)
    return Corpus(
        source="FewRel (Han et al. 2018), in a seeded split of 420, 140 and 140 rows a relation",
        classes={name: name for name in texts},
        train=train,
        test=test,
        validation=validation,
        classes_per_task=10,
        relations=True,
        departures=departures,
    )


def _first_mention(entity: list[Any]) -> tuple[int, int]:
    """The token span of an entity's first mention, end exclusive."""
    mentions = entity[2]  # after the entity's name and its Wikidata id
    token_indices = mentions[0]
    return token_indices[0], token_indices[-1] + 1


def _wiki80() -> Corpus:
    train_file = _wiki80_file("train.txt", "*train*.txt")
    test_file = _wiki80_file("dev.txt", "*val*.txt")
    train = _wiki80_split(train_file)
    test = _wiki80_split(test_file)
    order = list(train)
    id_files = supplied("fewrel/wiki80/rel2id.json")
    if id_files:
        relation_ids = parse_json(read_bytes(id_files[0]), id_files[0])
        order = sorted(relation_ids, key=relation_ids.get)
    departure = (
        f"Wiki80's {train_file.name} ({count_rows(train):,} rows) "
        f"and {test_file.name} ({count_rows(test):,} rows) in place of FewRel's files"
    )
    return Corpus(
        source="Wiki80, which holds FewRel's relations (Han et al. 2018, 2019)",
        classes={name: name for name in order},
        train=train,
        test=test,
        classes_per_task=10,
        relations=True,
        departures=[departure],
    )


def _wiki80_file(usual_name: str, other_names: str) -> Path:
    paths = supplied(f"fewrel/wiki80/{usual_name}", f"fewrel/wiki80/{other_names}")
    if not paths:
        raise UserError(f"Wiki80 needs $JLT_DATA/fewrel/wiki80/{usual_name}.")
    return paths[0]


def _wiki80_split(path: Path) -> Texts:
    rows = []
    for line in read_bytes(path).splitlines():
        if line.strip():
            record = parse_json(line, path)
            text = with_markers(record["token"], record["h"]["pos"], record["t"]["pos"])
            rows.append((text, record["relation"]))
    return by_class(rows)


def tacred(settings: Settings) -> Corpus:
    train = _tacred_split("train")
    test = _tacred_split("test")
    classes = {name: _tacred_label_text(name) for name in sorted(train.keys() | test.keys())}
    departures = ["all LDC rows, relations in alphabetical order; the paper's sample is unknown"]
    if len(classes) != TACRED_RELATIONS:
        departures.append(f"{len(classes)} relations, not {TACRED_RELATIONS}")
    return Corpus(
        source=f"TACRED (Zhang et al. 2017), without {' and '.join(TACRED_LEFT_OUT)}",
        classes=classes,
        train=train,
        test=test,
        classes_per_task=5,
        relations=True,
        departures=departures,
    )


def _tacred_split(split: str) -> Texts:
    paths = supplied(f"tacred/{split}.json", f"tacred/data/json/{split}.json")
    if not paths:
        raise UserError(
            "TACRED is licensed, so it cannot be downloaded. Get LDC2018T24 from "
            "https://catalog.ldc.upenn.edu/LDC2018T24, and put its train.json and test.json in "
            "$JLT_DATA/tacred/."
        )
    rows = []
    for record in parse_json(read_bytes(paths[0]), paths[0]):
        if record["relation"] in TACRED_LEFT_OUT:
            continue
        escaped_tokens = record.get("token") or record["tokens"]
        tokens = [BRACKETS.get(token, token) for token in escaped_tokens]
        # TACRED's spans include their last token.
        head = (record["subj_start"], record["subj_end"] + 1)
        tail = (record["obj_start"], record["obj_end"] + 1)
        rows.append((with_markers(tokens, head, tail), record["relation"]))
    return by_class(rows)


def _tacred_label_text(name: str) -> str:
    for abbreviation, words in TACRED_WORDING.items():
        name = name.replace(abbreviation, words)
    return name
