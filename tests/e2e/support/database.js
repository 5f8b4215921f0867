// What no route can do: reaching into a test server's own stores.
import { execFileSync } from 'node:child_process';

const output = (program, args) => execFileSync(program, args).toString().trim();

export const sql = (server, statement) =>
  server.database?.sql(statement) ??
  output('sqlite3', ['-cmd', '.timeout 5000', `${server.dir}/db/hutch.db`, statement]);

// The socket is on a mount that only the server sees.
export function redis(server, ...words) {
  const socket = `/proc/${server.process.pid}/root/run/hutch/state/run/redis/memory/redis.sock`;
  return output('redis-cli', ['-s', socket, ...words]);
}
