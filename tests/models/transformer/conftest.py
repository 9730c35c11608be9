import numpy as np
import pytest
from tiny_transformers import FAMILIES, tiny_transformer

import minilrp


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def model(family, tmp_path_factory):
    return minilrp.load(tiny_transformer(family, tmp_path_factory.mktemp(family)), "cpu").to(dtype=np.float64)
