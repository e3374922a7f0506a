"""Triages a support ticket. An ordinary LangGraph graph, which knows nothing of A2A or Crosstie.

Its nodes are rules, so that it needs no model and no key.
"""

from typing import Literal, NotRequired, TypedDict

from langgraph.graph import START, StateGraph


class Ticket(TypedDict):
    text: str
    urgent: NotRequired[bool]
    reply: NotRequired[str]


def classify(state: Ticket) -> dict[str, bool]:
    return {"urgent": any(word in state["text"].lower() for word in ("down", "outage"))}


def route(state: Ticket) -> Literal["escalate", "acknowledge"]:
    return "escalate" if state["urgent"] else "acknowledge"


def escalate(state: Ticket) -> dict[str, str]:
    return {"reply": "This goes to the engineer on call."}


def acknowledge(state: Ticket) -> dict[str, str]:
    return {"reply": "We will answer within two working days."}


graph = (
    StateGraph(Ticket)
    .add_node(classify)
    .add_node(escalate)
    .add_node(acknowledge)
    .add_edge(START, "classify")
    .add_conditional_edges("classify", route)
    .compile()
)
