// Makes the paths in a terminal clickable.
import type { ILink, ILinkProvider, Terminal } from '@xterm/xterm';
import { WORKSPACE } from '../../lib/paths';

export type OpenFile = (path: string, line?: number) => unknown;

// A name with an extension, and perhaps a line as compilers or Python give it.
const PATH =
  /(?<![\w./:@~-])((?:[\w.@+-]*\/)*[\w.@+-]*\.[A-Za-z]\w*)(?![\w/@-])(?::(\d+)|", line (\d+))?/g;
const PROMPT = /^\S+@\S+:([/~][^#$]*)[#$] /;
const PROMPT_SEARCH_ROWS = 1000;

/** A relative path starts where the nearest prompt above it says that the shell was. */
function folderAt(terminal: Terminal, row: number): string {
  for (let at = row; at >= Math.max(row - PROMPT_SEARCH_ROWS, 0); at--) {
    const folder = PROMPT.exec(terminal.buffer.active.getLine(at)?.translateToString() ?? '')?.[1];
    if (folder) return folder.replace(/^~/, '/root');
  }
  return WORKSPACE;
}

/** A row's text, and the column of each of its characters, some of which are two wide. */
function readRow(terminal: Terminal, row: number): { text: string; columns: number[] } {
  const line = terminal.buffer.active.getLine(row);
  const columns: number[] = [];
  let text = '';
  for (let column = 0; column < terminal.cols; column++) {
    const cell = line?.getCell(column);
    if (!cell?.getWidth()) continue;
    text += cell.getChars() || ' ';
    while (columns.length < text.length) columns.push(column + 1);
  }
  return { text, columns };
}

export function pathLinks(terminal: Terminal, open: OpenFile): ILinkProvider {
  function linksIn(y: number): ILink[] {
    const { text, columns } = readRow(terminal, y - 1);
    const cellAt = (index: number) => ({ x: columns[index] ?? terminal.cols, y });

    return [...text.matchAll(PATH)].map(
      ({ 0: whole, 1: path = '', 2: line, 3: pythonLine, index }) => ({
        text: whole,
        range: { start: cellAt(index), end: cellAt(index + whole.length - 1) },
        activate() {
          const absolute = path.startsWith('/') ? path : `${folderAt(terminal, y - 1)}/${path}`;
          open(absolute, Number(line ?? pythonLine) || undefined);
        },
      }),
    );
  }

  return { provideLinks: (y, callback) => callback(linksIn(y)) };
}
