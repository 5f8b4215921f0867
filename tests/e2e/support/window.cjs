// Stands in for a VS Code window: it signs in with code-server, and prints what it is told.
const http = require('node:http');
const { text } = require('node:stream/consumers');

const socketPath = '/tmp/window';
const server = http.createServer(async (request, response) => {
  console.log(await text(request));
  response.end('null');
});

server.listen(socketPath, () => {
  const request = http.request({
    socketPath: '/dev/hutch/apps/code-server-windows',
    method: 'POST',
    path: '/add-session',
    headers: { 'content-type': 'application/json' },
  });
  request.end(JSON.stringify({ entry: { socketPath, workspace: { folders: [] } } }));
});
