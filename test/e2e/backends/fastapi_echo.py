"""An ASGI application, for uvicorn."""

from fastapi import FastAPI, Request
from starlette.datastructures import ImmutableMultiDict

app = FastAPI()
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def texts(values: ImmutableMultiDict[str, object]) -> dict[str, list[str]]:
    return {key: [str(value) for value in values.getlist(key)] for key in values}


async def echo(handler: str, request: Request) -> dict[str, object]:
    query = texts(request.query_params)
    body: object
    if "json" in request.headers.get("content-type", "") and await request.body():
        body = await request.json()
    else:
        body = texts(await request.form())
    return {
        "handler": handler,
        "method": request.method,
        "id": request.path_params.get("id"),
        "tenant": request.headers.get("x-tenant"),
        "query": query,
        "body": body,
        "merged": query | body if isinstance(body, dict) else query,
    }


@app.api_route("/orders/export", methods=METHODS)
async def export(request: Request) -> dict[str, object]:
    return await echo("export", request)


@app.api_route("/orders/{id}", methods=METHODS)
async def order(request: Request) -> dict[str, object]:
    return await echo("order", request)


@app.api_route("/do/{id}", methods=METHODS)
async def do(request: Request) -> dict[str, object]:
    return await echo("do", request)
