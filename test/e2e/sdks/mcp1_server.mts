// Usage: node mcp1_server.mts PORT
// Serves two tools, and prints each call.
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as z from "zod";

function newServer(): McpServer {
  const server = new McpServer({ name: "issues", version: "1" });
  const inputSchema = { project_id: z.string() };
  server.registerTool("search", { inputSchema }, ({ project_id }) => {
    console.log("ran search");
    return { content: [{ type: "text", text: project_id }] };
  });
  server.registerTool("delete", {}, () => {
    console.log("ran delete");
    return { content: [] };
  });
  return server;
}

const app = createMcpExpressApp();
app.all("/mcp", async (request, response) => {
  const transport = new StreamableHTTPServerTransport();
  await newServer().connect(transport);
  await transport.handleRequest(request, response, request.body);
});
app.listen(Number(process.argv[2]), "127.0.0.1");
