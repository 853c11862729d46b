// A server of both eras on the official SDK, over stdio. Its one tool waits for cancellation, then announces a change.
import { once } from "node:events";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(() => {
  const server = new Server({ name: "waiting", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler("tools/list", () => ({ tools: [{ name: "wait", inputSchema: { type: "object" } }] }));
  server.setRequestHandler("tools/call", async (_, { mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1 };
    await Promise.all([once(mcpReq.signal, "abort"), mcpReq.notify({ method: "notifications/progress", params })]);
    await server.sendToolListChanged();
    return { content: [] };
  });
  return server;
});
