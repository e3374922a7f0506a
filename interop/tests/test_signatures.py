"""Signed cards: the official SDKs verify ours, and we verify theirs."""

import copy
import functools
import json
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from a2a.types import AgentCard
from a2a.utils import signing
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.json_format import MessageToDict, ParseDict
from jwt import PyJWK
from jwt.algorithms import ECAlgorithm

from harness import crosstie

CONFIGURATION = {
    "auth": {"keys": {"ana": {"key": "a-key-for-this-test"}}, "anonymous": True},
    "agents": {
        "open": {"description": "Zoë prüft 請求書 😀", "output": "hello"},
        "books": {"description": "€", "allow": ["finance"], "output": "hello"},
    },
}


def node(action, card, key):
    command = ["node", Path(__file__).with_name("signatures.js"), action]
    given = json.dumps({"card": card, "key": key})
    return subprocess.run(command, input=given, capture_output=True, text=True, timeout=60)


def verifies(sdk, card, key):
    if sdk == "javascript":
        return node("verify", card, key).returncode == 0
    verify = signing.create_signature_verifier(lambda _kid, _jku: PyJWK(key), ["ES256"])
    try:
        verify(ParseDict(card, AgentCard(), ignore_unknown_fields=True))
    except signing.SignatureVerificationError:
        return False
    return True


def signed(sdk, card, key):
    if sdk == "javascript":
        return json.loads(node("sign", card, key).stdout)
    header = {"alg": "ES256", "kid": key["kid"], "typ": "JOSE"}
    sign = signing.create_agent_card_signer(PyJWK(key), header)
    return MessageToDict(sign(ParseDict(card, AgentCard(), ignore_unknown_fields=True)))


def with_an_edited_scheme(card):
    card = copy.deepcopy(card)
    card["securitySchemes"]["apiKey"]["apiKeySecurityScheme"]["name"] = "X-Other"
    return card


def with_an_edited_name(card):
    return {**card, "name": "other"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with crosstie.serving(tmp_path_factory.mktemp("signed"), CONFIGURATION) as server:
        yield server


def card_of(server, agent):
    return httpx.get(f"{server.agent_url(agent)}/.well-known/agent-card.json").json()


@pytest.mark.parametrize("agent", ["open", "books"])
@pytest.mark.parametrize("sdk", ["python", "javascript"])
def test_the_sdk_verifies_our_card_unless_it_is_edited(server, sdk, agent):
    [key] = httpx.get(f"{server.url}/.well-known/jwks.json").json()["keys"]
    card = card_of(server, agent)
    assert verifies(sdk, card, key)
    assert not verifies(sdk, with_an_edited_scheme(card), key)


# The JavaScript SDK's signature leaves the security schemes out, so an edit of them cannot show.
@pytest.mark.parametrize(
    ("sdk", "edit"),
    [
        ("python", with_an_edited_scheme),
        ("python", with_an_edited_name),
        ("javascript", with_an_edited_name),
    ],
)
def test_we_verify_the_sdks_card_unless_it_is_edited(server, sdk, edit, tmp_path):
    private = ec.generate_private_key(ec.SECP256R1())
    key, public = (
        {**ECAlgorithm.to_jwk(half, as_dict=True), "kid": "theirs"}
        for half in (private, private.public_key())
    )
    (tmp_path / "peer.jwks").write_text(json.dumps({"keys": [public]}))
    card = signed(sdk, {**card_of(server, "open"), "signatures": []}, key)

    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        peer = {"url": f"http://127.0.0.1:{files.server_port}/card.json", "jwks": "peer.jwks"}
        configuration = {"peers": {"far": peer}, "agents": {"a": {"steps": [{"agent": "far"}]}}}
        (tmp_path / "crosstie.yaml").write_text(json.dumps(configuration))
        checks = []
        for served in (card, edit(card)):
            (tmp_path / "card.json").write_text(json.dumps(served))
            checks.append(crosstie.run(tmp_path, "check", "--connect"))
        files.shutdown()

    sound, edited = checks
    assert sound.returncode == 0, sound
    assert edited.returncode == 1, edited
    assert "does not match its signature" in edited.stdout
