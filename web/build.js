// Usage: node web/build.js FOLDER. Replaces the folder with the console's bundle.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = path.dirname(fileURLToPath(import.meta.url));
const outdir = path.resolve(process.argv[2]);

function bundledPackages(metafile) {
  const folders = Object.keys(metafile.inputs).map(
    (input) => input.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0],
  );
  return [...new Set(folders.filter(Boolean))].sort();
}

function licenceOf(folder) {
  const read = (file) => fs.readFileSync(path.join(root, folder, file), 'utf8');
  const { name, version } = JSON.parse(read('package.json'));
  const texts = filesBeneath(path.join(root, folder))
    .filter((file) => /^licen[cs]e/i.test(path.basename(file)))
    .map((file) => fs.readFileSync(file, 'utf8'));
  if (texts.length === 0) throw new Error(`${name} has no licence file`);
  return [`======== ${name} ${version} ========`, ...texts].join('\n\n');
}

function filesBeneath(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? filesBeneath(file) : [file];
  });
}

fs.rmSync(outdir, { recursive: true, force: true });

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { console: 'src/main.tsx' },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  target: 'es2022',
  minify: true,
  metafile: true,
  // The server takes only text files.
  loader: { '.woff2': 'dataurl' },
  banner: { js: '/*! The licences of the libraries in here are in licenses.txt. */' },
  logLevel: 'warning',
});

const licences = bundledPackages(metafile).map(licenceOf);
fs.writeFileSync(path.join(outdir, 'licenses.txt'), licences.join('\n\n'));

// make judges the bundle by index.html, so that comes last.
for (const name of ['logo.svg', 'index.html'])
  fs.copyFileSync(path.join(root, 'static', name), path.join(outdir, name));
