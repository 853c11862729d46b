// Preloaded into tools whose servers would listen on every interface, to keep them on loopback.
import net from "node:net";

const listen = net.Server.prototype.listen;

// Naming a host would make `listen` asynchronous, and these tools read the port at once. A bound handle does not.
net.Server.prototype.listen = function (port, ...rest) {
  const unbound = typeof port !== "object" && typeof rest[0] !== "string";
  return listen.call(this, unbound ? net._createServerHandle("127.0.0.1", Number(port), 4) : port, ...rest);
};
