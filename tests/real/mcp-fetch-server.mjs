// An MCP server over stdio with one tool, which fetches a URL.
// It runs curl, because fetch() ignores the proxy variables before Node 22.21.
import { spawnSync } from "node:child_process";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "fetch", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  const { status, stdout } = spawnSync("curl", ["-s", "--fail-with-body", params.arguments.url]);
  return { isError: status !== 0, content: [{ type: "text", text: String(stdout) }] };
});
await server.connect(new StdioServerTransport());
