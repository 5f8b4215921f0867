// Unlike the other files, this runs in the page's own world. It turns the result of browser_eval,
// which is `this`, into JSON text of at most `limit` characters and one more.
/* exported asJson */
async function asJson(limit) {
  'use strict';
  const DEPTH_LIMIT = 40;
  const result = await (typeof this === 'function' ? this() : this);

  // A page may have its own Node or Iterator, and old libraries give arrays a toJSON.
  const isNode = (value) => value.nodeType > 0 && typeof value.cloneNode === 'function';
  const listOf = (items, inner) => {
    const list = Object.setPrototypeOf([], null);
    for (const item of items) {
      if (room < 0) break;
      list[list.length] = inner(item);
    }
    return list;
  };

  let room = limit;
  const convert = (value, parents) => {
    if (--room < 0) return null;
    if (value === undefined || value === null) return null;
    if (['bigint', 'symbol', 'function'].includes(typeof value)) return String(value);
    if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
    if (typeof value !== 'object') return value;

    if (parents.includes(value) || parents.length > DEPTH_LIMIT) return '[circular or too deep]';
    if (value === globalThis) return '[window]';
    if (isNode(value)) return value.outerHTML ?? value.textContent;
    if (value instanceof Error || value instanceof RegExp) return String(value);

    const inner = (each) => convert(each, [...parents, value]);
    if (typeof value.toJSON === 'function' && !Array.isArray(value)) return inner(value.toJSON());
    if (Symbol.iterator in value) return listOf(value, inner);
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, inner(each)]));
  };
  return JSON.stringify(convert(result, [])).slice(0, limit + 1);
}
