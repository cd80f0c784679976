import pytest
from support import ledger, product


@pytest.fixture(scope="session")
def faulty_product(tiny_product, tmp_path_factory):
    return ledger.product_with(tiny_product, tmp_path_factory.mktemp("faulty") / "product")


@pytest.fixture
def faulty(faulty_product, mirror):
    """The command, with a ledger that says that the tiny line has faults."""
    return product.Command(PYTHONPATH=str(faulty_product))
