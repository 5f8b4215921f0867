// One xterm.js screen on one WebSocket. This is loaded on demand, as xterm.js is large.
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import { type Query, socketUrl } from '../../api/client';
import { theme } from '../../lib/theme';
import { type OpenFile, pathLinks } from './links';
import { PALETTES } from './palette';
import './strict-styles';

export type Ending = 'exit' | 'replaced' | 'lost';

export interface ScreenOptions {
  query: Query;
  onOpenFile: OpenFile;
  onEnd: (ending: Ending) => void;
  onLeave: () => void;
}

const FONT = 'JetBrains Mono';
const FONT_SIZE = 13;

// A cell is measured once, so the font must be there first.
await document.fonts.load(`${FONT_SIZE}px "${FONT}"`);

function connect(terminal: Terminal, { query, onEnd }: ScreenOptions): WebSocket {
  const socket = new WebSocket(
    socketUrl('/term', { ...query, cols: terminal.cols, rows: terminal.rows }),
  );
  const early: (string | Uint8Array<ArrayBuffer>)[] = [];
  let ending: Ending = 'lost';

  function send(message: (typeof early)[number]): void {
    if (socket.readyState === WebSocket.CONNECTING) early.push(message);
    else if (socket.readyState === WebSocket.OPEN) socket.send(message);
  }

  socket.binaryType = 'arraybuffer';
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onclose = () => onEnd(ending);
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data !== 'string') return terminal.write(new Uint8Array(data));
    const { type } = JSON.parse(data);
    if (type === 'exit' || type === 'replaced') ending = type;
  };

  terminal.onData((text) => send(new TextEncoder().encode(text)));
  terminal.onBinary((text) => send(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  terminal.onResize((size) => send(JSON.stringify({ type: 'resize', ...size })));
  return socket;
}

/** Returns what closes it. The shell lives on. */
export function openScreen(element: HTMLElement, options: ScreenOptions): () => void {
  const terminal = new Terminal({
    fontFamily: `"${FONT}", monospace`,
    fontSize: FONT_SIZE,
    lineHeight: 1.2,
    scrollback: 10_000,
    theme: PALETTES[theme.value],
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.registerLinkProvider(pathLinks(terminal, options.onOpenFile));
  // The shell takes Tab, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler((event) => {
    const leaves = event.key === 'Escape' && event.shiftKey;
    if (leaves) options.onLeave();
    return !leaves;
  });
  terminal.open(element);
  fit.fit();
  terminal.focus();

  const socket = connect(terminal, options);
  const unsubscribe = theme.subscribe((next) => (terminal.options.theme = PALETTES[next]));
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(element);

  return () => {
    observer.disconnect();
    unsubscribe();
    socket.onclose = socket.onmessage = null;
    socket.close();
    terminal.dispose();
  };
}
