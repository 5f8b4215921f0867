import { it } from 'node:test';
import { ownServer } from './support/server.js';
import { doWorkday } from './support/workday.js';

it('clones a repository, builds it, serves it, follows its log and edits it', async (t) =>
  doWorkday(t, await ownServer(t).start()));
