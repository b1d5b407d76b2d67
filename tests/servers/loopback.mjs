// Preloaded into third-party servers, which would otherwise listen on every interface. With PORT_FILE, writes the port
// there.

import { writeFileSync } from "node:fs";
import { Server } from "node:net";

// Passing a host to the public `listen` would make it bind later, and callers read the port at once.
const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  if (process.env.PORT_FILE) writeFileSync(process.env.PORT_FILE, `${this.address().port}\n`);
};
