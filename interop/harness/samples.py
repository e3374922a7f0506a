"""Content that is easily damaged on the way."""

import base64

from harness.wire import Json

TEXT = 'Zoë said "こんにちは"\r\n\ndata: ${{ 1 + 1 }} 🚂'
DATA = {"größe": 1.5, "count": 42, "tags": ["ж", "", None, False], "nested": {"empty": {}}}
BYTES = bytes(range(256))

PARTS: list[Json] = [
    {"text": TEXT},
    {"data": DATA},
    {"raw": base64.b64encode(BYTES).decode(), "filename": "größe.bin", "mediaType": "image/png"},
    # Only passed along; nothing fetches it.
    {"url": "https://files.invalid/a%20b.csv", "filename": "a b.csv", "mediaType": "text/csv"},
]
