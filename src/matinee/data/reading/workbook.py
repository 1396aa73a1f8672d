"""A spreadsheet's longest sheet as CSV. This runs as a program of its own, with a limit on its memory.

The reader allocates every cell of a sheet's bounding box, so one cell at XFD1048576 would kill whoever called it.
"""

import json
import sys
from contextlib import suppress

BASE_MEMORY, MEMORY_PER_BYTE = 256 << 20, 300  # A real workbook needs about 30 times its packed size.


def main() -> None:
    """From a workbook on standard input to a line of JSON that names the sheets or the fault, and then the CSV."""
    content = sys.stdin.buffer.read()
    sys.modules["pyarrow"] = None  # type: ignore[assignment]  # It would reserve much of the limit.
    import fastexcel

    def limit(size: int | None) -> None:
        with suppress(ImportError, ValueError, OSError):  # Not every system has this limit.
            import resource

            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_DATA, (size or hard, hard))

    limit(BASE_MEMORY + MEMORY_PER_BYTE * min(len(content), int(sys.argv[1]) // 10))
    try:
        book = fastexcel.read_excel(content)
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        print(json.dumps({"fault": str(error)}))
        return
    sheets = sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height)
    limit(None)
    print(json.dumps({"sheets": [sheet.name for sheet in sheets]}), flush=True)
    if sheets:
        import polars as pl

        pl.DataFrame(sheets[0]).write_csv(sys.stdout.buffer, include_header=False)


if __name__ == "__main__":
    main()
