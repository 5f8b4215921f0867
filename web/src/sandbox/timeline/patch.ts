// Reads a unified diff.

export interface PatchLine {
  kind: 'hunk' | 'added' | 'deleted' | 'same';
  text: string;
  before?: number;
  after?: number;
}

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

const ESCAPES: Record<string, string> = {
  a: '\x07',
  b: '\b',
  t: '\t',
  n: '\n',
  v: '\v',
  f: '\f',
  r: '\r',
};

/** As git quotes names. A run of octal escapes is UTF-8. */
function unquote(name: string): string {
  const decode = (run: string) =>
    new TextDecoder().decode(
      Uint8Array.from(run.slice(1).split('\\'), (byte) => parseInt(byte, 8)),
    );
  return name
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, run, letter) =>
      run ? decode(run) : (ESCAPES[letter] ?? letter),
    );
}

/** From `a/workspace/x`, which may be quoted or end with a tab. */
function pathIn(header: string): string | undefined {
  const name = header.slice('--- '.length).replace(/\t$/, '');
  if (name === '/dev/null') return undefined;
  return (name.startsWith('"') ? unquote(name) : name).slice(1);
}

/** Goes by the counts in its header, so that no line of a file can pass for a header. */
function readHunk(header: RegExpExecArray, rest: Iterator<string>): PatchLine[] {
  const lines: PatchLine[] = [{ kind: 'hunk', text: header[0] }];
  let before = Number(header[1]);
  let after = Number(header[3]);
  const beforeEnd = before + Number(header[2] ?? 1);
  const afterEnd = after + Number(header[4] ?? 1);

  while (before < beforeEnd || after < afterEnd) {
    const { done, value: line } = rest.next();
    if (done) break;
    const text = line.slice(1);
    if (line[0] === '+') lines.push({ kind: 'added', text, after: after++ });
    if (line[0] === '-') lines.push({ kind: 'deleted', text, before: before++ });
    if (line[0] === ' ') lines.push({ kind: 'same', text, before: before++, after: after++ });
  }
  return lines;
}

/** The lines of each file, by its path with `root` before it. */
export function parsePatch(patch: string, root: string): Map<string, PatchLine[]> {
  const files = new Map<string, PatchLine[]>();
  const lines = patch.split('\n').values();
  let path = '';

  for (const line of lines) {
    const hunk = HUNK.exec(line);
    if (hunk) files.set(root + path, (files.get(root + path) ?? []).concat(readHunk(hunk, lines)));
    else if (/^(---|\+\+\+) /.test(line)) path = pathIn(line) ?? path;
  }
  return files;
}
