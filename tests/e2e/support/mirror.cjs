// Runs in a sandbox, on port 3000. It answers with what it was sent, or as the query asks.
const { createHash } = require('node:crypto');
const http = require('node:http');

const server = http.createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const headers = JSON.parse(searchParams.get('headers') ?? '{}');
  if (pathname === '/events') {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: {"n":1}\n\n');
    return;
  }
  if (pathname === '/early') return response.writeHead(413).end('too much');
  if (pathname === '/garbage') return response.socket.destroy();

  const hash = createHash('sha256');
  for await (const piece of request) hash.update(piece);
  const { method, url, headers: received } = request;
  response.writeHead(headers.location ? 302 : 200, {
    'content-type': 'application/json',
    ...headers,
  });
  response.end(JSON.stringify({ method, url, headers: received, sha256: hash.digest('hex') }));
});

// After the handshake it says one thing, and stays.
server.on('upgrade', (request, socket) => {
  const key = `${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash('sha1').update(key).digest('base64');
  socket.on('error', () => {});
  socket.write(
    'HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
      `Sec-WebSocket-Accept: ${accept}\r\n\r\n\x82\x05hello`,
    'latin1',
  );
});
server.listen(3000, 'localhost');
