"""Where a model's files are, and what to say when they cannot be had."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from jlt_nb.config.catalogue import COMMITS, location
from jlt_nb.config.hashing import file_hash
from jlt_nb.config.retry import RATE_LIMIT, causes, retried, status_of
from jlt_nb.errors import UserError, first_line

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
# The files of a config, a tokenizer, a chat template and a sentence model's pooling.
SMALL_FILES = r"[^/]+\.(json|txt|model|jinja|codes|spm|tiktoken)|\d+_\w+/config\.json"


def fingerprint(model: str) -> str:
    """What stands for a model in a run's identity: its Hub id, or a hash of its folder."""
    folder = Path(location(model))
    if not folder.is_dir():
        return location(model)
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.suffix in (".json", ".safetensors", ".txt", ".model"):
            digest.update(bytes.fromhex(file_hash(file)))
    return digest.hexdigest()


def commit(model: str, revision: str | None) -> str | None:
    """The commit that a name and a revision mean. A folder has none.

    A branch or a tag means what it did when it was downloaded, so no network is needed after that.
    """
    hub_id = location(model)
    if Path(hub_id).is_dir():
        return None
    revision = revision or COMMITS.get(hub_id, "main")
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetched(name: str) -> str:
        return retried(lambda: hf_hub_download(hub_id, name, revision=revision))

    with reaching(model, revision):
        for name in ("config.json", ADAPTER_CONFIG):
            config = try_to_load_from_cache(hub_id, name, revision=revision)
            if isinstance(config, str):
                return Path(config).parent.name
        try:
            return Path(fetched("config.json")).parent.name
        except RemoteEntryNotFoundError:
            return Path(fetched(ADAPTER_CONFIG)).parent.name


def stored_file(model: str, name: str, commit: str | None) -> Path | None:
    """One of a model's files, if it is in the model's folder or has been downloaded."""
    folder = Path(model)
    if commit:
        folder = _snapshot(model, commit)
    if (folder / name).is_file():
        return folder / name
    return None


def folder_of(model: str, commit: str | None) -> Path:
    """The folder to load a model from. One on the Hub is first downloaded whole."""
    hub_id = location(model)
    if commit is None:
        return Path(hub_id)
    snapshot = _snapshot(hub_id, commit)
    # The list is written last, so a download that broke off is taken up again.
    file_list = snapshot.parents[1] / f"jlt_nb_{commit}.json"
    with suppress(OSError, ValueError):
        if all((snapshot / name).exists() for name in json.loads(file_list.read_bytes())):
            return snapshot
    with reaching(model, commit):
        names = _download(hub_id, commit)
    if names:
        with suppress(OSError):  # a shared cache may be read-only
            file_list.write_text(json.dumps(names), encoding="utf-8")
    return snapshot


def _snapshot(hub_id: str, commit: str) -> Path:
    """The folder that the Hub's cache has for a commit."""
    from huggingface_hub import constants

    repository = f"models--{hub_id.replace('/', '--')}"
    return Path(constants.HF_HUB_CACHE, repository, "snapshots", commit)


def _download(hub_id: str, commit: str) -> list[str]:
    """Fetch every file that loading needs, and return their names.

    If the Hub cannot be asked, a model that another program has cached is used as it is.
    """
    from huggingface_hub import hf_hub_download, list_repo_files

    def fetched(name: str) -> str:
        return retried(lambda: hf_hub_download(hub_id, name, revision=commit))

    snapshot = _snapshot(hub_id, commit)
    if any(snapshot.glob("*.safetensors")) and any(snapshot.glob("tokenizer*")):
        try:
            available = list_repo_files(hub_id, revision=commit)
        except Exception:  # the Hub's failures share no narrower class
            return []
    else:
        available = retried(lambda: list_repo_files(hub_id, revision=commit))
    names = [name for name in available if re.fullmatch(SMALL_FILES, name)]
    names += [name for name in available if name in (WEIGHTS, ADAPTER_WEIGHTS)]
    if WEIGHTS not in available and WEIGHTS_INDEX in available:
        shards = json.loads(Path(fetched(WEIGHTS_INDEX)).read_bytes())["weight_map"].values()
        names += sorted({name for name in shards if name.endswith(".safetensors")})
    for name in names:  # the weights come last, so a cache that has them has the rest
        fetched(name)
    return names


@contextmanager
def reaching(model: str, revision: str | None = None) -> Iterator[None]:
    """Turn a failure to fetch or load a model into a short message."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        expected = OSError | ValueError | TypeError | ImportError | SafetensorError
        if not (isinstance(error, expected) or type(error).__module__.startswith("http")):
            raise
        name = location(model)
        reason = first_line(error)
        if isinstance(error, ImportError):
            *_, root = causes(error)
            reason = f"{type(root).__name__}: {first_line(root)}"
        advice = _advice(name, error)
        if revision:
            name += f" at revision {revision}"
        raise UserError(f"Cannot load the model {name}. {advice} ({reason})") from None


def _advice(name: str, error: Exception) -> str:
    if "trust_remote_code" in str(error) or "custom code" in first_line(error):
        return "It needs code from its repository, which jlt_nb never runs."
    if status_of(error) == RATE_LIMIT:
        return "The Hub's rate limit is reached. Wait a few minutes, or `hf auth login`."
    if isinstance(error, ImportError):
        return "A package that it needs is missing, or does not suit the installed torch."
    if Path(name).is_dir() or "safetensors" in first_line(error):
        return "It needs config.json, a tokenizer, and whole weights as safetensors."
    if "gated" in str(error).lower():
        return f"Accept its licence at https://huggingface.co/{name}, then `hf auth login`."
    return (
        "Check the name and the network. For a gated or private model, run `hf auth login`. "
        "Offline, set HF_HUB_OFFLINE=1 for a cached model, or give the path of its folder."
    )
