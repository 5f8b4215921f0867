/** Reads lines of NAME=value. */
export function parseEnvironment(text = ''): Record<string, string> | undefined {
  const lines = text.split('\n').filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const match = /^\s*([A-Za-z_]\w*)=(.*)$/.exec(line);
    if (!match) throw new Error(`“${line}” is not of the form NAME=value.`);
    return [match[1], match[2]];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}
