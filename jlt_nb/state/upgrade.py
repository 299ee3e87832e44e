"""The checkpoints of earlier releases, rewritten as today's. No other code knows their forms."""

from typing import Any

from jlt_nb.results.record import FORMAT, Record
from jlt_nb.state.kinds import MODULE_PARTS
from jlt_nb.state.owners import OPTION_STATE

# Attributes that a `Model` had up to format 3. Its feature extractor has replaced them.
FORMER_MODEL_ATTRIBUTES = {
    *("finish", "batches", "caches", "logit_transform", "can_batch", "supports_kv_cache"),
    *("autocast", "adapter_dropout", "inner_blocks"),
}
FORMAT_1_KINDS = {
    "model": "weights_by_name",
    "module": "weights_by_name",
    "optimizer": "moments_by_index",
}
RENAMED_CLASSES = {
    "jlt_nb.models.lifted_head:LiftedHead": "jlt_nb.models.random_feature_head:RandomFeatureHead",
}
NO_ITEMS: dict[str, Any] = {"mapping": ["dict", None, []]}
LOOP_NAMES = {"'s teacher": "teacher", "'s warm-up": "warm-up"}


def upgraded(tree: dict[str, Any]) -> dict[str, Any]:
    if tree.get("format") == FORMAT:
        return tree
    parts = {name: _part(node) for name, node in tree["dict"]}
    if "method" in parts:
        # Formats 1 and 2 did not note which options had been read.
        read = _unnumbered(parts.pop("options_read", None))
        state = {"mapping": ["dict", None, [["read", read]]]}
        parts["method"]["dict"].append([OPTION_STATE, state])
    for name in parts.keys() - {"method", "jlt"}:  # only those two are read by attribute
        if isinstance(parts[name], dict) and "dict" in parts[name]:
            parts[name] = {"mapping": ["dict", None, parts[name]["dict"]]}
    if "loop" in parts:
        _upgrade_loop(parts)
    defaults = {"losses": {"list": []}, "snapshots": NO_ITEMS, "predictions": NO_ITEMS}
    parts = defaults | {"past": None, "run": None} | parts
    return {"dict": list(parts.items()), "overlaps": [], "lacks private attributes": True}


def upgraded_owner(owner: dict[str, Any] | None, record: Record) -> dict[str, Any]:
    """The part `run`, which says whose checkpoint it is.

    Format 1 has none, so its checkpoint passes only in a folder that has had no training since.
    """
    if owner is None:
        identity = record.identity if record.trained_in == 1 else None
        return {"identity": identity, "revisions": {}, "code": {}}
    code = {
        part: {"version": entry, "reads": {}} if isinstance(entry, str) else entry
        for part, entry in owner.get("code", {}).items()
    }
    return owner | {"code": code}


def _unnumbered(node: Any) -> Any:
    """A part's top node, without the number that would clash with those of another part."""
    if isinstance(node, dict) and "first" in node:
        return node["first"][1]
    return node


def _upgrade_loop(parts: dict[str, Any]) -> None:
    """Up to format 3, a loop was known by its title, and had all its batches in one list."""
    count, title = _unnumbered(parts["loop"])["list"]
    name = next((name for ending, name in LOOP_NAMES.items() if title.endswith(ending)), "training")
    parts["loop"] = {"list": [count, name]}
    attributes = dict(parts["method"]["dict"])
    attributes["loop epochs"] = {"list": [attributes.pop("loop batches")]}
    attributes["loop epoch count"] = 1
    parts["method"]["dict"] = list(attributes.items())


def _part(node: Any) -> Any:
    if (
        isinstance(node, dict)
        and "dict" in node
        and all(isinstance(key, str) for key, _ in node["dict"])
    ):
        return {"dict": [[key, _node(item)] for key, item in node["dict"]]}
    return _node(node)


def _node(node: Any) -> Any:
    if isinstance(node, list):
        return [_node(item) for item in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "object":
        class_name = RENAMED_CLASSES.get(content[0], content[0])
        return {"object": [class_name, _attributes(*content)]}
    if kind == "hooks":
        return {"hooks": [{"made": name} for name in content]}
    if kind == "dict":
        return {"mapping": ["dict", None, _node(content)]}
    if kind == "Statistics" and (len(content) == 3 or content[3] is None):
        return {"statistics_in_label_order": _node(content[:3])}
    return {FORMAT_1_KINDS.get(kind, kind): _node(content)}


def _attributes(class_name: str, nodes: dict[str, Any]) -> dict[str, Any]:
    is_model = "form" in nodes and "til" in nodes
    kept = {}
    for key, node in nodes.items():
        is_former = is_model and key in FORMER_MODEL_ATTRIBUTES
        is_librarys = class_name.startswith("transformers.") and key not in (
            *MODULE_PARTS,
            "training",
        )
        # A node with a number must stay, as later ones may refer to it.
        if not (is_former or is_librarys) or "'first'" in repr(node):
            kept[key] = _node(node)
    return kept
