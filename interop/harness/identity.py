"""A scripted OpenID provider, on another site than the server, at which one person signs in."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from harness.wire import Json


@contextmanager
def identity_provider(person: Json) -> Iterator[str]:
    """Yields its issuer. `person` has the claims of whoever signs in."""
    key = ec.generate_private_key(ec.SECP256R1())
    asked: dict[str, str] = {}

    class Handler(BaseHTTPRequestHandler):
        def reply(self, media_type: str, text: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            if url.path == "/authorize":
                asked.update(parse_qsl(url.query))
                query = urlencode({"code": "code", "state": asked["state"]})
                back = escape(f"{asked['redirect_uri']}?{query}")
                self.reply("text/html", f'<a href="{back}">Allow</a>')
                return
            keys = {"keys": [ECAlgorithm.to_jwk(key.public_key(), as_dict=True)]}
            configuration = {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/authorize",
                "token_endpoint": f"{issuer}/token",
                "jwks_uri": f"{issuer}/keys",
            }
            self.reply(
                "application/json", json.dumps(keys if url.path == "/keys" else configuration)
            )

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            claims = {"iss": issuer, "aud": asked["client_id"], "nonce": asked["nonce"], **person}
            token = jwt.encode({**claims, "exp": int(time.time()) + 600}, key, "ES256")
            self.reply("application/json", json.dumps({"id_token": token}))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = f"http://localhost:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield issuer
        finally:
            server.shutdown()
