// What no route can do: reaching into a test server's own stores.
import { execFileSync } from 'node:child_process';

const output = (program, args) => execFileSync(program, args).toString().trim();

export const sql = (server, statement) =>
  output('sqlite3', ['-cmd', '.timeout 5000', `${server.dir}/db/hutch.db`, statement]);

export const redis = (server, ...words) =>
  output('redis-cli', ['-s', `${server.dir}/run/redis/redis.sock`, ...words]);
