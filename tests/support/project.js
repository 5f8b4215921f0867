// Folders of the host for a server to mount.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { makeFolder, removeFolder } from './server.js';

export const owner = { uid: 4321, gid: 8765 };
export const stranger = { uid: 4322, gid: 8766 };

export const devcontainer = '.devcontainer/devcontainer.json';

export class Projects {
  top = makeFolder();

  // Makes a folder of `owner`'s that holds `files`, and returns its path.
  add(name, files = {}) {
    const folder = `${this.top}/${name}`;
    fs.chmodSync(this.top, 0o755);
    fs.mkdirSync(folder);
    for (const [file, content] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(`${folder}/${file}`), { recursive: true });
      fs.writeFileSync(`${folder}/${file}`, content);
    }
    execFileSync('chown', ['-R', `${owner.uid}:${owner.gid}`, folder]);
    return folder;
  }

  // The path of each, by its name.
  addAll(names) {
    return Object.fromEntries(names.map((name) => [name, this.add(name, { 'a.txt': 'a\n' })]));
  }

  remove() {
    removeFolder(this.top);
  }
}

// Runs a script on the host, as the folder's owner.
export function asOwner(folder, script) {
  const env = { PATH: '/usr/bin:/bin', HOME: folder, GIT_CONFIG_GLOBAL: '/dev/null' };
  const options = { cwd: folder, ...owner, env, encoding: 'utf8', stdio: 'pipe' };
  return execFileSync('bash', ['-ec', script], options).trimEnd();
}

// Git would leave its maintenance running.
export const commit =
  'git -c maintenance.auto=false -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a';

export const flagsFor = (option, entries) =>
  Object.entries(entries).flatMap(([name, value]) => [`--${option}`, `${name}=${value}`]);

// For flagsFor('mount').
export const asWorkspaces = (folders) =>
  Object.fromEntries(Object.entries(folders).map(([name, path]) => [name, `${path}:/workspace`]));

export const read = (path) => fs.readFileSync(path, 'utf8');
export const privileged = (folder) => asOwner(folder, 'find . -perm /6000 | sort');

export async function assertAllFail(box, commands, complaint = /./) {
  for (const command of commands) {
    const { exitCode, stderr } = await box.exec(command);
    assert.notEqual(exitCode, 0, command);
    assert.match(stderr, complaint, command);
  }
}

export async function restart(box, id = box.id) {
  await box.ok('POST', `/v1/sandboxes/${id}/stop`);
  return box.ok('POST', `/v1/sandboxes/${id}/start`);
}
