// Runs the conformance suite's server scenarios through a proxy that adds the API key, which the suite can't send.
// Takes the gateway's URL, the key, and the suite's own arguments.
import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { pipeline } from "node:stream";

const [gateway, key, ...options] = process.argv.slice(2);

const proxy = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "x-api-key", key];
  const onward = http.request(gateway, { method: request.method, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
    pipeline(answer, response, () => {});
  });
  response.on("close", () => response.writableFinished || onward.destroy());
  onward.on("error", () => response.destroy());
  request.pipe(onward);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

const suite = "node_modules/@modelcontextprotocol/conformance/dist/index.js";
const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
const run = spawn(process.execPath, [suite, "server", "--url", url, ...options], { stdio: "inherit" });
const [code] = await once(run, "exit");
process.exit(code ?? 1);
