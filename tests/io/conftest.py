import pytest

from calibrate.io.records import read_record
from calibrate.record import ReadOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as the file record.csv."""
    path = tmp_path_factory.mktemp("record") / "record.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_record(path, ReadOptions(**options))

    return read
