"""The whole wrapper: the request's JSON is the graph's input, and its final state is the reply."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from graph import graph


async def run(request: Request) -> JSONResponse:
    return JSONResponse(await graph.ainvoke(await request.json()))


app = Starlette(routes=[Route("/", run, methods=["POST"])])
