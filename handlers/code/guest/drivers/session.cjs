// A lasting Node. Cells run in V8's REPL mode, which allows a top-level `await` and declaring a name
// again. A worker reads the control socket, so that it can end a cell that holds the main thread.
const fs = require('node:fs');
const { Session } = require('node:inspector');
const Module = require('node:module');
const net = require('node:net');
const readline = require('node:readline');
const { inspect } = require('node:util');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

// A cell may declare these names for itself.
const { JSON, String, console, process } = globalThis;

const CONTROL_FD = 3;
const PATIENCE_MS = 200;

// Node has no dup2, but a new descriptor takes the lowest free number.
function pointStreams(...paths) {
  paths.forEach((path, index) => {
    fs.closeSync(index + 1);
    fs.openSync(path, 'w');
  });
}

function printError(error) {
  console.error(
    inspect(error).replace(
      /\n +at .*(node:(internal|inspector|events)|session\.cjs).*?( {)?$/gm,
      '$3',
    ),
  );
}

function declarationFor({ specifiers, source }) {
  const loaded = `await __import(${source.raw})`;
  const bindings = specifiers.map(({ type, imported, local }) => {
    if (type === 'ImportNamespaceSpecifier') return `${local.name} = ${loaded}`;
    return `{ ${imported?.name ?? imported?.raw ?? 'default'}: ${local.name} } = ${loaded}`;
  });
  return bindings.length ? `const ${bindings.join(', ')};` : `void ${loaded};`;
}

// REPL mode has neither kind of import.
function rewriteImports(code) {
  if (!/\bimport\b/.test(code)) return code;

  const keywords = [];
  const onToken = (token) => token.type.keyword === 'import' && keywords.push(token.start);
  const options = { ecmaVersion: 'latest', allowAwaitOutsideFunction: true, onToken };
  let body;
  try {
    ({ body } = require('acorn').parse(code, { ...options, allowImportExportEverywhere: true }));
  } catch {
    return code; // V8 will name the mistake
  }

  for (const start of keywords.reverse()) {
    const node = body.find((each) => each.start === start && each.type === 'ImportDeclaration');
    const [before, after] = [code.slice(0, start), code.slice(node?.end ?? start)];
    if (node)
      code = before + declarationFor(node) + code.slice(start, node.end).replace(/./g, '') + after;
    else if (/^import\s*\(/.test(after) && !/\.\s*$/.test(before)) code = `${before}__${after}`;
  }
  return code;
}

class Cells {
  constructor() {
    this.inspector = new Session();
    this.inspector.connect();
  }

  // The inspector answers with handles, and this makes one a value again.
  valueOf({ objectId, value, unserializableValue }) {
    if (!objectId) return unserializableValue ? eval(unserializableValue) : value;
    const functionDeclaration = 'function () { "use strict"; globalThis.__value = this; }';
    this.inspector.post('Runtime.callFunctionOn', { objectId, functionDeclaration });
    return globalThis.__value;
  }

  run(folder) {
    this.folder = folder;
    pointStreams(`${folder}/stdout`, `${folder}/stderr`);
    const expression = `${rewriteImports(fs.readFileSync(`${folder}/code`, 'utf8'))}\n//# sourceURL=[cell]`;
    const request = { expression, replMode: true, awaitPromise: true, objectGroup: 'cell' };
    const settle = (error, outcome) => {
      if (error || this.folder !== folder) return;
      if (outcome.exceptionDetails || outcome.result.subtype !== 'promise')
        return this.report(outcome);
      // As when the last line is `main()`.
      this.inspector.post(
        'Runtime.awaitPromise',
        { promiseObjectId: outcome.result.objectId },
        settle,
      );
    };
    this.inspector.post('Runtime.evaluate', request, settle);
  }

  report({ result, exceptionDetails }) {
    if (exceptionDetails) {
      printError(this.valueOf(exceptionDetails.exception ?? result));
    } else if (result.type !== 'undefined') {
      const output = { mimeType: 'text/plain', data: inspect(this.valueOf(result), { depth: 4 }) };
      fs.writeFileSync(`${this.folder}/outputs`, `${JSON.stringify(output)}\n`);
    }
    this.finish(exceptionDetails ? 1 : 0);
  }

  finish(exitCode) {
    const { folder } = this;
    if (!folder) return;
    this.folder = null;
    this.inspector.post('Runtime.releaseObjectGroup', { objectGroup: 'cell' });
    pointStreams('/dev/null', '/dev/null');
    fs.writeFileSync(`${folder}/status`, String(exitCode));
  }
}

// Node remembers that a package.json was missing, and so would not see a package installed later.
function skipMissingPackages() {
  const findPath = Module._findPath;
  Module._findPath = (request, paths, isMain) => {
    const name = request.match(/^(@[^/]+\/)?[^./][^/]*/)?.[0];
    const holdsIt = (path) =>
      ['', '.js'].some((suffix) => fs.existsSync(`${path}/${name}${suffix}`));
    return findPath(request, name ? paths?.filter(holdsIt) : paths, isMain);
  };
}

function serveCells() {
  skipMissingPackages();
  const here = new Module('.');
  const file = `${process.cwd()}/[cell]`;
  here._compile('module.exports = (name, options) => import(name, options)', file);
  Object.defineProperties(globalThis, {
    __import: { value: here.exports },
    __value: { writable: true },
  });
  globalThis.require = Module.createRequire(file);
  process.on('uncaughtException', printError);

  // While they are files, Node makes streams that write to whatever descriptors 1 and 2 then are.
  const greeting = fs.openSync('/proc/self/fd/1', 'w');
  pointStreams('/dev/null', '/dev/null');
  process.stdout.write('');
  process.stderr.write('');

  const cells = new Cells();
  const worker = new Worker(__filename).on('message', (line) => {
    if (line !== 'interrupt') return cells.run(line);
    worker.postMessage('interrupted');
    if (cells.folder)
      console.error('Interrupted. Timers and promises that the cell began live on.');
    cells.finish(130);
  });
  fs.writeSync(greeting, 'ready\n');
  fs.closeSync(greeting);
}

function readControl() {
  const inspector = new Session();
  inspector.connectToMainThread();

  let timer;
  parentPort.on('message', () => clearTimeout(timer));
  readline.createInterface(new net.Socket({ fd: CONTROL_FD })).on('line', (line) => {
    parentPort.postMessage(line);
    if (line === 'interrupt')
      timer = setTimeout(() => inspector.post('Runtime.terminateExecution'), PATIENCE_MS);
  });
}

if (isMainThread) serveCells();
else readControl();
