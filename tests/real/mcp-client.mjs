// node mcp-client.mjs CALLS COMMAND [ARG...]
// Starts an MCP server over stdio, makes the tool calls in the JSON array CALLS, and prints the results.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [calls, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "cage-exec-test", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args }));
const results = [];
for (const call of JSON.parse(calls)) {
  const { isError = false, content } = await client.callTool(call);
  results.push({ isError, text: content[0].text });
}
await client.close();
console.log(JSON.stringify(results));
