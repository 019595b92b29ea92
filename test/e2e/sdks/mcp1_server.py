"""Usage: mcp1_server.py PORT. Serves two tools, and prints each call."""

import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("issues", port=int(sys.argv[1]))


@server.tool()
def search(project_id: str) -> str:
    print("ran search", flush=True)
    return project_id


@server.tool()
def delete() -> str:
    print("ran delete", flush=True)
    return "deleted"


server.run("streamable-http")
