// Usage: node mcp_client.mts RELEASE TOKEN URL...
// Prints what one session at each URL gets. The two releases differ only in their imports.
const [release, token, ...urls] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  release === "2"
    ? await import("@modelcontextprotocol/client")
    : {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      };

for (const url of urls) {
  const client = new Client({ name: "agent", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit }),
  );
  const { tools } = await client.listTools();
  console.log(...tools.map((tool) => tool.name).sort());
  await client
    .callTool({ name: "delete", arguments: {} })
    .catch((refusal: Error & { code: number }) =>
      console.log(refusal.code, refusal.message),
    );
  const result = await client.callTool({
    name: "search",
    arguments: { project_id: "Größe 7" },
  });
  console.log(result.content[0].text);
  await client.close();
}
