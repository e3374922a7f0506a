import pytest

from harness import peers, sdks

PEERS = [
    *((sdk, binding, "streaming") for sdk, binding in sdks.SPOKEN),
    ("python_1", "JSONRPC", "polled"),
    ("python_1", "GRPC", "polled"),
    ("javascript", "HTTP+JSON", "polled"),
    ("python_0_3", "JSONRPC", "polled"),
]


@pytest.fixture(scope="session", params=PEERS, ids="-".join)
def peer(request, tmp_path_factory):
    with peers.serving(*request.param, tmp_path_factory.mktemp("peer")) as peer:
        yield peer
