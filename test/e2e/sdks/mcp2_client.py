"""Usage: mcp2_client.py TOKEN URL... Prints what one session at each URL gets."""

import asyncio
import sys

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


async def visit(token: str, url: str) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        print(*sorted(tool.name for tool in (await client.list_tools()).tools))
        try:
            await client.call_tool("delete", {})
        except MCPError as refusal:
            print(refusal.error.code, refusal.error.message)
        result = await client.call_tool("search", {"project_id": "Größe 7"})
        print(result.content[0].text)


for address in sys.argv[2:]:
    asyncio.run(visit(sys.argv[1], address))
