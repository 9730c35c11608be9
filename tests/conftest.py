import pytest

from minilrp.engine.backend import choose_backend


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"], help="where the numerical tests run")


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session")
def ops(device):
    return choose_backend(device)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINILRP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
