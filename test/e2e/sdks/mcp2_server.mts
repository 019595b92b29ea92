// Usage: node mcp2_server.mts PORT
// Serves two tools, and prints each call.
import { createMcpExpressApp } from "@modelcontextprotocol/express";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";

function newServer(): McpServer {
  const server = new McpServer({ name: "issues", version: "1" });
  const inputSchema = z.object({
    project_id: z.string().meta({ "x-mcp-header": "project_id" }),
  });
  server.registerTool("search", { inputSchema }, ({ project_id }, context) => {
    const mirrored = context.http?.req?.headers.has("mcp-param-project_id");
    console.log(mirrored ? "ran search with a header" : "ran search");
    return { content: [{ type: "text", text: project_id }] };
  });
  server.registerTool("delete", {}, () => {
    console.log("ran delete");
    return { content: [] };
  });
  return server;
}

const handle = toNodeHandler(createMcpHandler(newServer));
const app = createMcpExpressApp();
app.all("/mcp", (request, response) => handle(request, response, request.body));
app.listen(Number(process.argv[2]), "127.0.0.1");
