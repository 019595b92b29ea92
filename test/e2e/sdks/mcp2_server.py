"""Usage: mcp2_server.py PORT. Serves two tools, and prints each call."""

import sys
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("issues")


@server.tool()
def search(
    project_id: Annotated[str, Field(json_schema_extra={"x-mcp-header": "project_id"})],
    context: Context,
) -> str:
    mirrored = "mcp-param-project_id" in (context.headers or {})
    print("ran search with a header" if mirrored else "ran search", flush=True)
    return project_id


@server.tool()
def delete() -> str:
    print("ran delete", flush=True)
    return "deleted"


server.run("streamable-http", port=int(sys.argv[1]))
