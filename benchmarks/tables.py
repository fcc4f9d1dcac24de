"""Times the reading of a Kaggle-style zip, to show that the time grows in proportion to the rows of its table.

python -m benchmarks.tables
"""

import tempfile
import time
import zipfile
from pathlib import Path

from vitdemo.data.sources import open_data


def write_zip(path, rows):
    """The pictures are empty, since none is opened. The ids have lost their zeros, and test/ has the same names."""
    with zipfile.ZipFile(path, "w") as archive:
        lines = (f"{row},{row % 500},class {row % 100},{row % 5}\n" for row in range(rows))
        archive.writestr("train.csv", "id,width,label,fold\n" + "".join(lines))
        for folder, count in (("train", rows), ("test", rows // 2)):
            for row in range(count):
                archive.writestr(f"{folder}/{row:06}.jpg", b"")
    return path


def main():
    with tempfile.TemporaryDirectory() as folder:
        open_data(write_zip(Path(folder, "warm-up.zip"), 100))
        for rows in (10_000, 30_000, 100_000):
            path, started = write_zip(Path(folder, f"{rows}.zip"), rows), time.process_time()
            assert len(open_data(path).train) == rows
            seconds = time.process_time() - started
            print(f"{rows:>7,} rows: {seconds:5.2f} s of CPU time, {1e6 * seconds / rows:3.0f} µs a row")


if __name__ == "__main__":
    main()
