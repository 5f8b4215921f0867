// The files of this folder run as one script in every frame, in a world of their own that the page
// cannot see or change. This one finds elements.
/* exported Refusal, childrenOf, closest, describe, findAll, isVisible, refOf, squeeze, walk */
/* exported controlOf, elementsIn, labelsOf, matches */

// A mistake of the caller's, which waiting will not mend.
class Refusal extends Error {}

// A form's fields hide its own members by their names, and <input name=children> is common.
const matches = (node, selector) =>
  node instanceof Element && Element.prototype.matches.call(node, selector);
const elementsIn = (node) => [...node.childNodes].filter((child) => child instanceof Element);
const controlOf = (node) => (node instanceof HTMLLabelElement ? node.control : null);
const labelsOf = (node) => (node instanceof HTMLFormElement ? [] : [...(node.labels ?? [])]);

const NAMING = ['aria-label', 'alt', 'placeholder', 'title'];

const refs = new WeakMap();
const byRef = new Map();

// The guest counts refs across all frames and pages, so an old one never names a new element.
function refOf(element, counter) {
  if (!refs.has(element)) {
    refs.set(element, `e${counter.next++}`);
    byRef.set(refs.get(element), new WeakRef(element));
  }
  return refs.get(element);
}

function squeeze(text, limit = Infinity) {
  const tight = (text ?? '').replace(/[\s\u200b\0-\x1f]+/g, ' ').trim(); // eslint-disable-line no-control-regex
  return tight.length > limit ? `${tight.slice(0, limit)}…` : tight;
}

// As they are rendered: through shadow roots and slots.
function childrenOf(node) {
  const assigned = node.localName === 'slot' ? node.assignedNodes?.() : null;
  return assigned?.length ? assigned : (node.shadowRoot ?? node).childNodes;
}

function closest(node, fits) {
  while (node && !fits(node)) node = node.assignedSlot ?? node.parentNode ?? node.host;
  return node;
}

function* walk(root) {
  for (const element of root.querySelectorAll('*')) {
    yield element;
    if (element.shadowRoot) yield* walk(element.shadowRoot);
  }
}

function isVisible(element) {
  if (getComputedStyle(element).display === 'contents') return elementsIn(element).some(isVisible);
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
}

function describe(element) {
  const id = element.getAttribute('id');
  const [firstClass] = element.classList;
  const text = squeeze(element.textContent, 40);
  const mark = id ? `#${id}` : firstClass ? `.${firstClass}` : '';
  return `<${element.localName}${squeeze(mark, 40)}>${text && ` "${text}"`}`;
}

// The innermost elements that show the text, and those that it names. Whole matches come first.
function findByText(wanted) {
  const fold = (text) => squeeze(text).toLowerCase();
  const needle = fold(wanted.replace(/^(["'])(.*)\1$/s, '$2'));
  const letters = needle.replaceAll(' ', '');
  const isPushButton = (element) => matches(element, 'input[type=submit], input[type=button]');
  const textOf = (element) =>
    fold(isPushButton(element) ? element.value : (element.innerText ?? element.textContent));

  // innerText knows of line breaks, scripts and hidden parts, but is slow. So it is asked last.
  const holds = (element) =>
    !matches(element, 'head, script, style, title') &&
    (isPushButton(element) || fold(element.textContent).replaceAll(' ', '').includes(letters)) &&
    textOf(element).includes(needle);
  const isNamed = (element) =>
    NAMING.some(
      (name) => element.hasAttribute(name) && fold(element.getAttribute(name)) === needle,
    );

  const all = [...walk(document)];
  const found = all.filter((element) => holds(element) && !elementsIn(element).some(holds));
  const whole = found.filter((element) => textOf(element) === needle);
  return [...new Set([...whole, ...all.filter(isNamed), ...found])];
}

function findByXPath(path) {
  const found = document.evaluate(path, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  const nodes = Array.from({ length: found.snapshotLength }, (_, index) =>
    found.snapshotItem(index),
  );
  return nodes.filter((node) => node.nodeType === Node.ELEMENT_NODE);
}

function findByCss(selector) {
  const plain = [...document.querySelectorAll(selector)];
  if (plain.some(isVisible)) return plain;
  const hosts = [...walk(document)].filter((element) => element.shadowRoot);
  return plain.concat(hosts.flatMap((host) => [...host.shadowRoot.querySelectorAll(selector)]));
}

function findAll(target) {
  if (/^e\d+$/.test(target))
    return [byRef.get(target)?.deref()].filter((each) => each?.isConnected);
  if (target.startsWith('text=')) return findByText(target.slice('text='.length));
  try {
    const isXPath = /^(xpath=|\(*\/)/.test(target);
    return isXPath
      ? findByXPath(target.replace(/^xpath=/, ''))
      : findByCss(target.replace(/^css=/, ''));
  } catch {
    throw new Refusal(
      `"${squeeze(target, 200)}" is not a valid selector; use CSS, text=Words or an XPath`,
    );
  }
}
