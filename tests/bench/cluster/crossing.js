// A call on its sandbox's own node, and through another. The client uses HTTPS to either.
import { latencies, READ_SMALL, RUN_TRUE, takeTurns, writeSmall } from '../core/calls.js';
import { download } from '../core/clients.js';
import { median } from '../support/figures.js';
import { startHop } from './hop.js';
import { printTable, show, spread } from './table.js';

const DOWNLOAD_SIZE = 2 ** 29;

export const CALLS = { '`file_read` of 1 KiB': READ_SMALL, '`shell_exec` of `true`': RUN_TRUE };

// A sandbox, and a client of it for each way.
export async function twoWays(cluster) {
  const box = await cluster.nodes[0].sandbox();
  await writeSmall(box);
  const home = await cluster.nodeOf(box);
  const entry = cluster.nodes.find((node) => node !== home);
  const [local, crossing] = [home, entry].map(({ tlsUrl, caFile }) => ({
    ...box,
    url: tlsUrl,
    caFile,
  }));
  const remove = () => box.tool('sandbox_delete', { id: box.id });
  return { box, home, entry, local, crossing, remove };
}

export async function calls(cluster) {
  const { home, entry, local, crossing, remove } = await twoWays(cluster);
  const bare = await startHop(entry, home);
  const rows = [];

  for (const [name, [path, body]] of Object.entries(CALLS)) {
    const sides = await takeTurns(
      () => latencies(local, path, body),
      () => latencies(crossing, path, body),
      () => latencies({ ...local, url: bare.url }, '/here', body),
      () => latencies({ ...local, url: bare.url }, '/there', body),
    );
    const [own, through, here, there] = sides.map(median);
    const hop = there - here;
    const missed = through > own + 2 * hop;
    const target = `≤ ${show(own + 2 * hop)}${missed ? ', missed' : ''}`;
    const [ownSpread, throughSpread, ...bareSpreads] = sides.map(spread);
    rows.push([name, ownSpread, throughSpread, target, show(hop), ...bareSpreads]);
    if (missed) process.exitCode = 1;
  }

  const ways = ['Own node', 'Through another', 'Target: own + 2 hops'];
  printTable(['Median (99th), ms', ...ways, 'Hop', 'nginx alone', 'nginx and the hop'], ...rows);
  await Promise.all([bare.stop(), remove()]);
}

export async function transfer(cluster) {
  const { box, local, crossing, remove } = await twoWays(cluster);
  await box.sh(`head -c ${DOWNLOAD_SIZE} /dev/urandom >big && sync big`, { timeout: 300 });
  const sides = await takeTurns(
    ...[local, crossing].map((api) => () => download(api, '/v1/files/big', DOWNLOAD_SIZE)),
  );
  printTable(
    ['Median, MiB/s', 'Own node', 'Through another'],
    ['Download 512 MiB', ...sides.map(median).map(show)],
  );
  await remove();
}
