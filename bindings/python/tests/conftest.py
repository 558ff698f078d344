import numpy as np
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(20)


@pytest.fixture(autouse=True, scope="session")
def own_tuning_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOCLINE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
