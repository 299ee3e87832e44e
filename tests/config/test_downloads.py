"""Downloads from a local server that fails in the ways that real ones do."""

import hashlib
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from jlt_nb import UserError
from jlt_nb.batch.jobs import download_models
from jlt_nb.config import hub, retry
from jlt_nb.config.hashing import digest
from jlt_nb.config.settings import Settings
from jlt_nb.data.benchmarks import downloads

BODY = b"weights"
COMMIT = "a" * 40
NEEDED = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
UNNEEDED = ["pytorch_model.bin", "modeling.py", "onnx/model.onnx", "README.md"]


@pytest.fixture
def server(monkeypatch, data_root):
    """Answers with each of its `faults`, and then with the file. It refuses those in `refused`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked += 1
            status = server.faults.pop(0) if server.faults else 200
            self.send_response(403 if self.path.endswith(server.refused) else status)
            self.status = status
            headers = {
                "Content-Length": len(self.body()),
                "ETag": digest(self.path),
                "X-Repo-Commit": COMMIT,
            }
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body())

        def body(self):
            if "/tree/" not in self.path or self.status != 200:
                return BODY
            files = [
                {"type": "file", "path": name, "size": 7, "oid": "0"} for name in NEEDED + UNNEEDED
            ]
            return json.dumps(files).encode()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.faults = []
    server.refused = ()
    server.asked = 0
    url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setitem(downloads.PINNED, "f", (f"{url}/f", hashlib.sha256(BODY).hexdigest()))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(data_root.parent / "hub"))
    download = partial(huggingface_hub.hf_hub_download, endpoint=url)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub, "list_repo_files", huggingface_hub.HfApi(url).list_repo_files
    )
    yield server
    server.shutdown()


def test_a_model_is_downloaded_whole_so_that_its_run_needs_no_network(server):
    download_models(Settings.of(backbone="a/b", revision=COMMIT))
    asked = server.asked
    assert {file.name for file in hub.folder_of("a/b", COMMIT).iterdir()} == set(NEEDED)
    assert server.asked == asked


@pytest.mark.parametrize("refused", NEEDED)
def test_a_file_that_was_refused_once_is_fetched_by_the_next_run(server, refused):
    server.refused = refused
    with pytest.raises(UserError, match="Cannot load the model a/b"):
        hub.folder_of("a/b", COMMIT)
    server.refused = ()
    assert {file.name for file in hub.folder_of("a/b", COMMIT).iterdir()} == set(NEEDED)


def test_data_is_tried_again_after_a_fault_that_may_pass(server):
    server.faults = [503, 429]
    assert downloads.pinned("f", []) == BODY


def test_a_missing_file_is_asked_for_once(server):
    server.faults = [404] * 9
    with pytest.raises(UserError, match="404"):
        downloads.pinned("f", [])
    assert server.asked == 1


@pytest.mark.parametrize(
    "fetch", [lambda: downloads.pinned("f", []), lambda: hub.folder_of("a/b", COMMIT)]
)
def test_a_rate_limit_is_called_one(server, fetch):
    server.faults = [429] * 999
    with pytest.raises(UserError, match="rate limit is reached"):
        fetch()
    assert server.asked > len(retry.PAUSES)


def test_weights_are_tried_again_and_show_their_progress(server, data_root, capsys, monkeypatch):
    monkeypatch.setenv("TQDM_POSITION", "-1")  # the Hub's way to ask for bars outside a terminal
    monkeypatch.setattr(
        "huggingface_hub.utils.tqdm.HF_HUB_DISABLE_PROGRESS_BARS", None, raising=False
    )
    server.faults = [503]
    hub.folder_of("a/b", COMMIT)
    assert next(data_root.parent.rglob("model.safetensors")).read_bytes() == BODY
    assert "model.safetensors" in capsys.readouterr().err


def test_a_broken_package_is_named_by_its_root_cause():
    with pytest.raises(UserError, match="does not suit .*torchvision::nms"), hub.reaching("minilm"):
        try:
            raise RuntimeError("operator torchvision::nms does not exist")
        except RuntimeError as error:
            raise ModuleNotFoundError("Could not import module 'BertModel'") from error
