"""Executing notebooks with papermill."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from jlt_nb.errors import NothingToShow, UserError

GRACE_SECONDS = 75  # Slurm gives notice 90 seconds before a time limit
MAX_SOCKET_PATH = 90  # bytes; the system allows about 100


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
        paths = [str(path.resolve()) for path in (notebook, output)]
        paths = [path.replace("{", "{{").replace("}", "}}") for path in paths]
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as sockets:
                papermill.execute_notebook(
                    *paths,
                    parameters,
                    kernel_name="python3",
                    language="python",
                    progress_bar=False,
                    kernel_manager_class=self._manager_class(env, sockets),
                    start_timeout=300,
                    shutdown_kernel="immediate",
                    store_widget_state=False,
                )
        except papermill.PapermillExecutionError as error:
            if error.ename == NothingToShow.__name__:
                raise NothingToShow(error.evalue) from None
            kind = "" if error.ename == "UserError" else f"{error.ename}: "
            raise UserError(f"{kind}{error.evalue}") from None
        except DeadKernelError:
            raise UserError("The kernel died. The system may have run out of memory.") from None
        except (OSError, RuntimeError) as error:
            raise UserError(f"Could not execute or save {output}: {error}") from None

    def stop(self) -> None:
        """End the running kernels. One that is training first writes a checkpoint."""
        self.stopped = True
        deadline = time.monotonic() + GRACE_SECONDS
        found = (getattr(manager.provisioner, "process", None) for manager in self._managers)
        processes = [process for process in found if process]
        try:
            for process in processes:
                process.terminate()
            for process in processes:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(deadline - time.monotonic(), 0))
        finally:
            for process in processes:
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
