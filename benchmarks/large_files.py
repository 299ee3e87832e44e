"""Reading large text files under a cap on memory: `python benchmarks/large_files.py [ROWS ...]`.

Each file is read by a new process whose address space is capped, as by `ulimit -v`. A file within
the row limit should be read, and one past it should be refused for its rows, not for lack of
memory. The files are written to the temporary folder one at a time, and take up to 2 GB. The cap
needs Linux.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jlt_nb import UserError, load_stream

CAP_BYTES = 2 * 2**30
ROW_COUNTS = [100_000, 1_000_000, 20_000_000]  # a usual size, ten times that, twice the limit
CLASSES = 100
FORMATS = {  # each file's name, its header and the form of a row
    "CSV": ("data.csv", "text,label\n", "{text},{label}\n"),
    "JSON Lines": ("data.jsonl", "", '{{"text": "{text}", "label": "{label}"}}\n'),
    "fastText": ("data.txt", "", "__label__{label} {text}\n"),
}


def write_file(path: Path, header: str, row_form: str, row_count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(header)
        for number in range(row_count):
            text = f"please tell me where my order {number} has got to"
            file.write(row_form.format(text=text, label=f"class{number % CLASSES}"))


def read_under_cap(path: str) -> None:
    """Read one file in this process, and print the outcome, the time and the peak memory."""
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    start = time.perf_counter()
    try:
        _, train_count, test_count = load_stream(path).whole
        outcome = f"read {train_count + test_count:,} rows"
    except UserError as error:
        outcome = str(error).partition(". ")[0].replace(path, Path(path).name)
    seconds = time.perf_counter() - start
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"{outcome} | {seconds:.0f} s | {peak_megabytes:,.0f} MB")


def main(row_counts: list[int]) -> None:
    print("| Format | Rows | File | Outcome | Time | Peak memory |")
    # NumPy reserves address space for each of its threads, and that would count against the cap.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    for title, (name, header, row_form) in FORMATS.items():
        for row_count in row_counts:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                write_file(path, header, row_form, row_count)
                megabytes = path.stat().st_size / 1e6
                command = [sys.executable, __file__, "--read", str(path)]
                result = subprocess.check_output(command, env=environment, text=True).strip()
            print(f"| {title} | {row_count:,} | {megabytes:,.0f} MB | {result} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        read_under_cap(sys.argv[2])
    else:
        main([int(count) for count in sys.argv[1:]] or ROW_COUNTS)
