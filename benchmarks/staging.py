"""The time and memory of `cvm predict`, from a cold start. Run it on an idle machine."""

import tempfile
from itertools import cycle, islice
from pathlib import Path

import typer
from measure import program, run_together

from cvmlib.data.dataset import load_dataset
from cvmlib.report.text import table


def main(data: str = "phantom", largest: int = 1000) -> None:
    sources, rows = load_dataset(data).images.sort_values("sha256")["path"], []
    for count, report in (
        (1, False),
        (largest // 10, False),
        (largest, False),
        (largest // 10, True),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            for index, source in enumerate(islice(cycle(sources), count)):
                Path(scratch, f"{index}{source.suffix}").symlink_to(source)
            command = [program("cvm"), "predict", scratch]
            command += [
                "--out",
                f"{scratch}/stages.csv",
                *["--report", f"{scratch}/r.html"] * report,
            ]
            # Exit code 1 only says that an image was refused.
            seconds, peak, _ = run_together([command], worst_exit_code=1)
        rows.append(
            {
                "Images": count,
                "Report": report,
                "Seconds": seconds,
                "Images/s": count / seconds,
                "Peak GB": peak,
            }
        )
    print(table(rows))


if __name__ == "__main__":
    typer.run(main)
