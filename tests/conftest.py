import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of published data files, which may not be passed on with the project."""
    if not (folder := os.environ.get("CALIBRATE_DATA")):
        pytest.skip("needs the published data files: set CALIBRATE_DATA to their folder")
    return Path(folder).resolve()
