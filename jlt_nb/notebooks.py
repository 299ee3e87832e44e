"""Finding the notebooks, reading their parameters, and executing them with papermill."""

import ast
import logging
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError, unknown
from jlt_nb.settings import Settings

MAX_SOCKET_PATH = 90  # bytes; the system allows about 100


def bundled(name: str) -> Path:
    """The packaged `notebooks` or `params` folder. In a clone, that is the clone's own."""
    package = Path(__file__).parent
    installed = package / "bundled" / name
    return installed if installed.is_dir() else package.parent / name


def available() -> dict[str, Path]:
    """Every notebook by name. One in ./notebooks takes the place of the packaged one."""
    folders = (bundled("notebooks"), Path("notebooks").resolve())
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.ipynb"))}


def declared(notebook: Path) -> list[str]:
    """The names that a notebook's parameters cell assigns."""
    import nbformat

    cells = nbformat.read(notebook, as_version=4).cells
    tagged = (cell for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    return [name for cell in tagged for name in _assigned(cell.source)]


def check_parameters(namespace: dict[str, Any], known: Iterable[str] | None = None) -> None:
    """Call with a notebook's `globals()`. Refuses a parameter that the notebook does not declare.

    papermill only warns about one. Jupyter starts a kernel in the notebook's folder, so when
    nothing was injected this also steps up from `notebooks`, to where paths are relative to.
    """
    cells = [cell for cell in namespace.get("In", ()) if cell]
    injected = [i for i, cell in enumerate(cells) if cell.startswith("# Parameters\n")]
    if not injected:
        if Path.cwd().name == "notebooks" and Path("../params").is_dir():
            os.chdir("..")
        return
    known = list(known or _assigned(cells[injected[-1] - 1]))
    for name in _assigned(cells[injected[-1]]):
        if name not in known:
            raise unknown("parameter", name, known)


def run_parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """The run notebook's parameters, as keywords for `Run`."""
    names = ["results", *Settings.model_fields]
    check_parameters(namespace, names)
    return {name: namespace[name] for name in names if name in namespace}


def _assigned(source: str) -> list[str]:
    nodes = ast.walk(ast.parse(source))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


class Kernels:
    """Executes notebooks on this interpreter, whatever kernels are installed.

    Kernels are children of this process, and ipykernel exits when its parent dies.
    """

    def __init__(self) -> None:
        self.stopped = False
        self._managers: list[Any] = []

    def execute(
        self, notebook: Path, output: Path, parameters: dict[str, Any], env: dict[str, str]
    ) -> None:
        """Raises `UserError` with the cause if a cell fails or the kernel dies."""
        import papermill
        from nbclient.exceptions import DeadKernelError

        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        # papermill treats paths as format strings.
        paths = [str(p.resolve()).replace("{", "{{").replace("}", "}}") for p in (notebook, output)]
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as sockets:
                papermill.execute_notebook(
                    *paths, parameters, kernel_name="python3", progress_bar=False,
                    kernel_manager_class=self._manager_class(env, sockets), start_timeout=300,
                    shutdown_kernel="immediate", store_widget_state=False,
                )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            kind = "" if error.ename == "UserError" else f"{error.ename}: "
            raise UserError(f"{kind}{error.evalue}") from None
        except DeadKernelError:
            raise UserError("The kernel died. The system may have run out of memory.") from None
        except (OSError, RuntimeError) as error:
            raise UserError(f"Could not execute or save {output}: {error}") from None

    def stop(self) -> None:
        """Kill the running kernels. Runs write atomically, so this is safe at any moment."""
        self.stopped = True
        for manager in self._managers:
            if process := getattr(manager.provisioner, "process", None):
                process.kill()

    def _manager_class(self, env: dict[str, str], sockets: str) -> type:
        from jupyter_client.kernelspec import KernelSpec
        from jupyter_client.manager import AsyncKernelManager

        kernels = self
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        quiet = ["--log-level=ERROR", "--HistoryManager.enabled=False"]
        spec = KernelSpec(
            argv=launch + quiet, language="python", env={"JLT_PLAIN_PROGRESS": "1", **env}
        )

        class Manager(AsyncKernelManager):
            def __init__(self, **options: Any) -> None:
                # Kernels that start together can pick the same free port, but never the same file.
                if os.name == "posix" and len(os.fsencode(sockets)) < MAX_SOCKET_PATH:
                    options |= {"transport": "ipc", "ip": f"{sockets}/k"}
                super().__init__(**options)

            @property
            def kernel_spec(self) -> KernelSpec:
                if kernels.stopped:
                    raise RuntimeError("interrupted")
                if self not in kernels._managers:
                    kernels._managers.append(self)
                return spec

        return Manager
