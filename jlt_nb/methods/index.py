"""Writing config/methods.json, so that code can list the methods without importing torch.

Run `make index` after changing a built-in method. Until then the edited method is treated as a
user's, so its stored runs are not reused. If its scores change, also raise its revision in
results/revisions.py.
"""

import json
from pathlib import Path

from jlt_nb.config.catalogue import INDEX_FILE, METHOD_CLASSES, METHODS_PACKAGE, method_syntax
from jlt_nb.config.hashing import syntax_hash
from jlt_nb.methods.registry import built_in_class


def index_text() -> str:
    methods = {}
    for name in METHOD_CLASSES:
        method = built_in_class(name)
        traits = method.traits._asdict().items()
        options = method.Options.model_json_schema()["properties"]
        methods[name] = {
            "traits": {
                key: value for key, value in traits if value != method.traits._field_defaults[key]
            },
            "options": {
                option: {key: value for key, value in schema.items() if key != "title"}
                for option, schema in options.items()
            },
        }
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    modules = [f"{METHODS_PACKAGE}.{file.stem}" for file in files]
    sources = {module: syntax_hash(method_syntax(module)) for module in modules}
    index = {"methods": methods, "sources": sources}
    return json.dumps(index, indent=1, ensure_ascii=False, sort_keys=False) + "\n"


if __name__ == "__main__":
    INDEX_FILE.write_text(index_text(), encoding="utf-8", newline="\n")
