// Reading a sandbox's history.
export const historyOf = (box, query = {}) =>
  box.ok('GET', `/v1/history?${new URLSearchParams(query)}`);

export const entriesOf = async (box, query) => (await historyOf(box, query)).entries;

export const entryOf = async (box, id) =>
  (await entriesOf(box, { limit: 200 })).find((entry) => entry.id === id);

// Such as ["added a.txt"].
export const firstPaths = (entry) => entry.paths.map(({ change, path }) => `${change} ${path}`);

export const counts = ({ added, modified, deleted }) => [added, modified, deleted];
