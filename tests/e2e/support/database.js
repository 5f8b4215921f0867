// What no route can do: reaching into a test server's own stores.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { Api } from './api.js';

const output = (program, args) => execFileSync(program, args).toString().trim();

export const sql = (server, statement) =>
  output('sqlite3', ['-cmd', '.timeout 5000', `${server.dir}/db/hutch.db`, statement]);

export const redis = (server, ...words) =>
  output('redis-cli', ['-s', `${server.dir}/run/redis/redis.sock`, ...words]);

export function addUser(server, name) {
  const key = `hutch_${randomBytes(32).toString('hex')}_${randomBytes(10).toString('hex')}`;
  const digest = createHash('sha256').update(key).digest('hex');
  sql(
    server,
    `INSERT INTO users (id, tenant_id, name, role, created_at)
       VALUES ('${name}', 'tn_first', '${name}', 'member', '');
     INSERT INTO keys (id, user_id, name, role, sha256, basic_file, basic_line, created_at)
       VALUES ('${name}', '${name}', 'test', 'member', '${digest}', '${name}', '', '')`,
  );
  return Object.assign(new Api(), { url: server.url, key });
}
