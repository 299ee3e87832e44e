"""Where a backbone's files are, and what to say when they cannot be had."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from jlt_nb.catalogue import BACKBONES
from jlt_nb.errors import UserError


def location(backbone: str) -> str:
    """A Hub id or a folder."""
    return BACKBONES[backbone].hub_id if backbone in BACKBONES else backbone


def fingerprint(backbone: str) -> str:
    """What stands for the backbone in a run's identity: its Hub id, or a hash of its folder."""
    folder = Path(location(backbone))
    if not folder.is_dir():
        return location(backbone)
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.suffix in (".json", ".safetensors", ".txt", ".model"):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def revision(backbone: str) -> str | None:
    """The commit of a downloaded backbone, or the hash of a folder."""
    from huggingface_hub import try_to_load_from_cache

    if Path(location(backbone)).is_dir():
        return fingerprint(backbone)
    cached = try_to_load_from_cache(location(backbone), "config.json")
    return Path(cached).parent.name if isinstance(cached, str) else None


@contextmanager
def reaching(backbone: str) -> Iterator[None]:
    """Turn a failure to load the backbone into a short message."""
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, TypeError, ImportError, SafetensorError) as error:
        where, reason = location(backbone), str(error).strip().partition("\n")[0][:200]
        if "trust_remote_code" in str(error) or "custom code" in reason:
            advice = "It needs code from its repository, which jlt_nb never runs."
        elif isinstance(error, ImportError):
            advice = "It needs a package that is not installed."
        elif Path(where).is_dir() or "safetensors" in reason:
            advice = "It needs config.json, a tokenizer, and whole weights as safetensors."
        elif "gated" in str(error).lower():
            advice = f"Accept its licence at https://huggingface.co/{where}, then `hf auth login`."
        else:
            advice = (
                "Check the name and the network. For a gated or private model, run `hf auth login`."
                " Offline, set HF_HUB_OFFLINE=1 for a cached model, or give the path of its folder."
            )
        raise UserError(f"Cannot load the model {where}. {advice} ({reason})") from None
