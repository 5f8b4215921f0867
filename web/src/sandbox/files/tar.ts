// Writes a pax tar as a blob, which refers to the files and does not hold them in memory.

/** A folder has no `file`. */
export interface Upload {
  /** Beneath the folder that it goes to. */
  path: string;
  file?: File;
}

const BLOCK = 512;
const encoder = new TextEncoder();

const padding = (size: number) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

/** The name, and a size or time that does not fit here, come from the pax header before it. */
function header(type: 'x' | '0' | '5', mode: number, size: number) {
  const block = new Uint8Array(BLOCK);
  const write = (offset: number, text: string) => block.set(encoder.encode(text), offset);
  write(0, 'entry');
  write(100, mode.toString(8));
  write(124, size.toString(8).slice(-11));
  write(148, ' '.repeat(8));
  write(156, type);
  write(257, 'ustar\x0000');
  write(148, block.reduce((sum, byte) => sum + byte, 0).toString(8));
  return block;
}

/** A record begins with its length, in which those digits count too. */
function paxRecord([key, value]: [string, unknown]): string {
  const rest = ` ${key}=${value}\n`;
  const size = encoder.encode(rest).length;
  return `${size + String(size + String(size).length).length}${rest}`;
}

/** A browser does not tell a file's mode. */
async function isProgram(file: File): Promise<boolean> {
  const start = await file.slice(0, 4).text();
  return start.startsWith('#!') || start === '\x7fELF';
}

async function partsOf({ path, file }: Upload): Promise<BlobPart[]> {
  const size = file?.size ?? 0;
  const mtime = Math.floor((file?.lastModified ?? Date.now()) / 1000);
  const pax = encoder.encode(Object.entries({ path, size, mtime }).map(paxRecord).join(''));
  const mode = !file || (await isProgram(file)) ? 0o755 : 0o644;
  return [
    header('x', 0o644, pax.length),
    pax,
    padding(pax.length),
    header(file ? '0' : '5', mode, size),
    file ?? '',
    padding(size),
  ];
}

export async function tarOf(uploads: Upload[]): Promise<Blob> {
  const parts: BlobPart[] = [];
  for (const upload of uploads) parts.push(...(await partsOf(upload)));
  return new Blob([...parts, new Uint8Array(2 * BLOCK)]);
}
