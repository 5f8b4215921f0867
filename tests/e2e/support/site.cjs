// A web server for browser tests, which runs inside a sandbox and serves /workspace on port 8000.
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const types = { '.html': 'text/html; charset=utf-8', '.js': 'text/javascript' };

const routes = {
  '/slow': (response) => setTimeout(() => response.end('<title>Slow</title>'), 400),
  '/never': () => {},
  '/moved': (response) => response.writeHead(302, { location: '/slow' }).end(),
  '/report': (response) =>
    response.setHeader('content-disposition', 'attachment; filename=report.csv').end('a,b\n'),
  '/paper.pdf': (response) => response.setHeader('content-type', 'application/pdf').end('%PDF-1.4'),
  '/login': (response) =>
    response.setHeader('set-cookie', ['brief=1; HttpOnly', 'lasting=2; Max-Age=9999']).end('in'),
  '/cookies': (response, request) => response.end(request.headers.cookie ?? 'none'),
  '/echo': (response, request) => request.pipe(response),
};

http
  .createServer((request, response) => {
    const { pathname } = new URL(request.url, 'http://site');
    response.setHeader('content-type', types[path.extname(pathname)] ?? types['.html']);
    if (routes[pathname]) return routes[pathname](response, request);
    fs.readFile(`/workspace${pathname}`, (error, bytes) =>
      response.writeHead(error ? 404 : 200).end(bytes),
    );
  })
  .listen(8000);
