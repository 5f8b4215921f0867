// Runs a program as if it were a file in the current folder, be it CommonJS or a module.
const fs = require('node:fs');
const Module = require('node:module');
const { pathToFileURL } = require('node:url');
const vm = require('node:vm');

const code = fs.readFileSync(process.argv[2], 'utf8').replace(/^\ufeff/, '');
const file = `${process.cwd()}/[code]`;
process.argv.splice(1, 2, file);

function isCommonJs() {
  try {
    return Boolean(vm.compileFunction(code));
  } catch {
    return false;
  }
}

// A module with `import` or a top-level `await` may use `require` as well.
function runAsModule() {
  const url = pathToFileURL(file).href;
  const hooks = `
    const [url, source] = ${JSON.stringify([url, code])};
    export const resolve = (name, context, next) =>
      name === url ? { url, shortCircuit: true } : next(name, context);
    export const load = (name, context, next) =>
      name === url ? { source, format: 'module', shortCircuit: true } : next(name, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hooks)}`);
  globalThis.require = Module.createRequire(file);
  import(url);
}

function runAsCommonJs() {
  const main = new Module('.');
  main.filename = file;
  main.paths = Module._nodeModulePaths(process.cwd());
  process.mainModule = main;
  main._compile(code, file);
}

if (isCommonJs()) runAsCommonJs();
else runAsModule();
