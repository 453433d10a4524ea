import pytest


@pytest.fixture(scope="module")
def broker():
    from tests.kafka.mock import Broker

    return Broker()
