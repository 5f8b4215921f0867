// Usage: node packaging/from-help.js hutch.1|hutch.conf PROGRAM
// Prints the manual page or the commented configuration file, made from the program's own help.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';

const [file, program] = process.argv.slice(2);
const ask = (...words) => execFileSync(program, words, { encoding: 'utf8' }).trimEnd();
const template = (name) => fs.readFileSync(new URL(name, import.meta.url), 'utf8');

function parseOption(line) {
  const pattern = /^ +(?:-(\w), )?--([a-z0-9-]+)(?: (TEXT|N(?![a-z])))? *(.+?)(?: \[([^\]]+)\])?$/;
  const match = line.match(pattern);
  if (!match) throw new Error(`this line of help is not an option: ${line}`);
  const [, letter, name, value, help, fallback] = match;
  return { letter, name, value, help, fallback };
}

function describe(name) {
  const [head, options] = ask(name, '--help').split('\n\nOptions:');
  const [usage, ...paragraphs] = head.split('\n\n');
  return {
    name,
    operands: usage.replace(`Usage: hutch ${name} `, '').trim(),
    paragraphs,
    options: options.split('\n').filter(Boolean).map(parseOption),
  };
}

const roff = (text) =>
  text
    .replaceAll('\\', '\\e')
    .replaceAll('-', '\\-')
    .replaceAll("'", '\\(aq')
    .replaceAll('~', '\\(ti')
    .replace(/`([^`]+)`/g, '\\fB$1\\fR')
    .replace(/^\./gm, '\\&.');

function optionEntry({ letter, name, value, help, fallback }) {
  const flags = [letter && `-${letter}`, `--${name}`].filter(Boolean);
  const heading = flags.map((flag) => `\\fB${roff(flag)}\\fR`).join(', ');
  return [
    '.TP',
    value ? `${heading} \\fI${value}\\fR` : heading,
    roff(help.replace(/\$([A-Z_]+)/, 'Variable: $1.').replace('. or ', ', or ')),
    ...(fallback ? [`Default: ${roff(fallback)}.`] : []),
  ];
}

function commandSection({ name, operands, paragraphs, options }) {
  const paragraph = (text) =>
    text.startsWith('  ') ? ['.PP', '.EX', roff(text), '.EE'] : ['.PP', roff(text)];
  return [
    `.SS hutch ${roff(name)}`,
    `\\fBhutch ${roff(name)}\\fR ${roff(operands)}`,
    ...paragraphs.flatMap(paragraph),
    ...options.flatMap(optionEntry),
  ];
}

function manual() {
  const names = [...ask('--help').matchAll(/^ {2}([a-z][a-z-]*) /gm)].map((match) => match[1]);
  const sections = names.map(describe).flatMap(commandSection);
  return template('hutch.1.in').replace('@COMMANDS@', () => sections.join('\n'));
}

function config() {
  // The units give these as flags, and a flag wins over the file.
  const leftOut = ['config', 'rootless', 'operator-group'];
  const chosen = { allow: '@packages' };

  const entry = ({ name, value, help, fallback }) => {
    const setting = chosen[name]
      ? `${name} = ${chosen[name]}`
      : `#${name} = ${value ? (fallback ?? '') : 'false'}`;
    return `\n# ${help}\n${setting.trimEnd()}\n`;
  };
  const options = describe('up').options.filter(({ name }) => !leftOut.includes(name));
  return template('hutch.conf.in') + options.map(entry).join('');
}

process.stdout.write({ 'hutch.1': manual, 'hutch.conf': config }[file]());
