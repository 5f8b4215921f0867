// HUTCH_SEED and HUTCH_ROUNDS give other and longer runs.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { runHistoryModel } from '../support/history-model.js';
import { ownServer } from '../support/server.js';

const seed = Number(process.env.HUTCH_SEED ?? 1);
const rounds = Number(process.env.HUTCH_ROUNDS ?? 30);

describe('history against a model [slow]', () => {
  it('undoes, restores and applies as the model does, beside other writers', async (t) => {
    const actions = ['undo', 'undo', 'apply', 'undo', 'restore', 'writeAtOnce'];
    const seen = await runHistoryModel(await ownServer(t).start(), actions, seed, rounds);
    assert.ok(seen.merged > 0 && seen.refused > 0, JSON.stringify(seen));
  });

  it('stays true when the server is killed during a change or a restore [rootless]', async (t) => {
    await runHistoryModel(await ownServer(t).start(), ['crash', 'undo'], seed, rounds / 3);
  });
});
