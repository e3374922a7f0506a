"""Tools on fastmcp that ask the user, in the way of each era. It serves on stdio."""

from fastmcp import Context, FastMCP
from mcp.types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult

server = FastMCP("questions")

FORM = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}


@server.tool
def book(train: str, context: Context) -> str | InputRequiredResult:
    """The SDK seals the state with a key that ends with the process."""
    answer = (context.input_responses or {}).get("seats")
    if isinstance(answer, ElicitResult) and answer.content:
        return f"{answer.content['seats']} seats on {context.request_state}"
    params = ElicitRequestFormParams(message="How many seats?", requested_schema=FORM)
    requests = {"seats": ElicitRequest(params=params)}
    return InputRequiredResult(input_requests=dict(requests), request_state=train)


@server.tool
async def greet(context: Context) -> str:
    answer = await context.elicit("Who are you?", str)
    return f"Hello, {answer.data}" if answer.action == "accept" else answer.action


@server.resource("trains://{number}/seats", mime_type="application/json")
def seats(number: str) -> str:
    return f'{{"train": "{number}"}}'


if __name__ == "__main__":
    server.run(show_banner=False)
