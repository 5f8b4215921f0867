// What the tests of undo, restore and apply share.
import assert from 'node:assert/strict';
import { slowly } from './api.js';

// Every path with its kind, mode, owner, link and content. Odd bytes are spelt out.
export const SURVEY = `{ find . -mindepth 1 -printf '%p %y %m %U:%G %l\\n'
  find . -type f -exec sha256sum {} +; } | LC_ALL=C sort | cat -v`;
export const survey = (box) => box.sh(SURVEY);

// Runs a command that must change the workspace, and returns its checkpoint.
export async function step(box, command) {
  const result = await box.exec(`set -e; ${command}`, slowly);
  assert.equal(result.exitCode, 0, `${command}: ${JSON.stringify(result)}`);
  assert.match(result.checkpoint ?? '', /^ck_/, `${command}: ${JSON.stringify(result)}`);
  return result.checkpoint;
}

export const undo = (box, args) => box.tool('workspace_undo', args);
export const restore = (box, snapshot, more) => box.tool('snapshot_restore', { snapshot, ...more });
export const apply = (box, fork, more) => box.tool('workspace_apply', { from: fork.id, ...more });

const relative = (path) => path.replace('/workspace/', '');
export const rows = ({ changes }) => changes.map(({ kind, path }) => `${kind} ${relative(path)}`);
export const named = (list = []) => list.map(({ path }) => relative(path));

// After a commit, git would leave its maintenance running.
export const GIT = 'git -c maintenance.auto=false -c user.name=a -c user.email=a@a.test';
