"""Drafts a request for a table, and asks for what it has not been told.

It runs once for each message. What it knows so far travels in `state`.
"""

import json
import sys


def emit(**event: object) -> None:
    print(json.dumps(event), flush=True)


request = json.loads(sys.stdin.buffer.readline())
said = " ".join(part.get("text", "") for part in request["message"]["parts"]).strip()
state = request["state"]

if state is None and not said:
    emit(reject="Name a restaurant.")
elif state is None:
    emit(ask=f"For how many people at {said}?", state={"restaurant": said})
elif not said.isdecimal() or int(said) == 0:
    emit(ask="Please give a number, such as 4.", state=state)
else:
    emit(status="Drafting the request")
    emit(text=f"A table for {said} at {state['restaurant']}, please.")
    emit(data={**state, "people": int(said)})
