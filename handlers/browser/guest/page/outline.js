// A frame as an accessibility outline, or as plain text. Where it holds another frame, a line has
// FRAME_MARK and that frame's index, and the guest puts the frame's own text there.
/* global CONTROLS, NAMED_BY_CONTENT, childrenOf, closest, isShown, isVisible, nameOf, refOf */
/* global contentOf, controlOf, matches, roleOf, squeeze, statesOf, walk */
/* exported Outline, plainText */

const FRAME_MARK = '\x01';
const OPTIONS_SHOWN = 25;
const DEPTH_LIMIT = 520; // past the HTML parser's own, and well within the stack
// These say nothing unless they have a name.
const QUIET = new Set(['group', 'img', 'paragraph', 'rowgroup', 'separator']);
const CELLS = new Set(['cell', 'gridcell', 'columnheader', 'rowheader']);

function shownValue(element) {
  if (element.localName === 'select') {
    const names = [...element.options].map(
      (option) => squeeze(option.label, 60) + (option.selected ? ' [selected]' : ''),
    );
    const shown = names.filter(
      (name, index) => index < OPTIONS_SHOWN || name.endsWith('[selected]'),
    );
    return shown.join(' | ') + (shown.length < names.length ? ` | … (${names.length} in all)` : '');
  }
  if (element.type === 'password') return '•'.repeat(element.value.length);
  if (element.type === 'file') return [...element.files].map((file) => file.name).join(', ');
  const hasValue =
    !NAMED_BY_CONTENT.has(roleOf(element)) && matches(element, 'input, textarea, progress, meter');
  return hasValue ? String(element.value) : element.getAttribute('aria-valuenow');
}

function shortUrl(link) {
  const href = squeeze(link.getAttribute('href'));
  return /^(#?$|javascript:)/.test(href)
    ? ''
    : squeeze(href.replace(`${location.origin}/`, '/'), 120);
}

// A page gives away the elements that only a script makes clickable by their cursor.
function looksClickable(element, style, parentStyle) {
  if (matches(element, '[onclick], [draggable=true], [tabindex]:not([tabindex^="-"])')) return true;
  return style.cursor === 'pointer' && parentStyle?.cursor !== 'pointer' && !controlOf(element);
}

// A name that is cut short, or is a label such as "Cart" on "3 items", leaves the words to be told.
function saysContent(element, role, name) {
  if (!NAMED_BY_CONTENT.has(role)) return false;
  const words = squeeze(contentOf(element));
  return name.includes(words) || !/[\p{L}\p{N}]/u.test(words);
}

// Its ref lets the caller scroll it, to see the rest of a list that is drawn on demand.
function scrolls(element, style) {
  return (
    /auto|scroll/.test(style.overflowY) &&
    element.scrollHeight > element.clientHeight + 1 &&
    !matches(element, 'html, body, textarea, select')
  );
}

class Outline {
  // The walk stops once it has well over `limit` characters.
  constructor(limit, counter, frames) {
    Object.assign(this, { room: limit + 4000, depth: 0, counter, frames });
  }

  // A list holds nodes and strings. Inline text joins the string at its end.
  addText(list, text) {
    this.room -= text.trim() ? squeeze(text).length : 0;
    if (typeof list.at(-1) === 'string') list[list.length - 1] += text;
    else list.push(text);
  }

  addChildren(list, element, style, muted) {
    if (this.depth === DEPTH_LIMIT) return this.addText(list, element.innerText ?? '');
    this.depth++;
    const isClosed = matches(element, 'details:not([open])');
    for (const child of childrenOf(element)) {
      if (this.room < 0) break;
      if (child.nodeType === Node.ELEMENT_NODE) this.addElement(list, child, style, muted);
      else if (
        child.nodeType === Node.TEXT_NODE &&
        !muted &&
        !isClosed &&
        style.visibility === 'visible'
      )
        this.addText(list, child.data);
    }
    this.depth--;
  }

  addElement(list, element, parentStyle, muted) {
    if (!isShown(element) || element.hasAttribute('inert')) return;
    const style = getComputedStyle(element);
    let role = style.visibility === 'visible' ? roleOf(element) : null;
    const isClickable =
      style.visibility === 'visible' &&
      !CONTROLS.has(role) &&
      looksClickable(element, style, parentStyle);
    const name = role || isClickable ? nameOf(element, role) : '';
    if (QUIET.has(role) && !name) role = null;

    const control = controlOf(element);
    if (role || isClickable || scrolls(element, style) || (control && !isVisible(control))) {
      if (!(muted && role === 'img'))
        list.push(this.nodeFor(element, style, role, name, isClickable || !role));
      return;
    }

    // A label's words are already its control's name.
    const isBlock = !/^(inline|contents)/.test(style.display) || element.localName === 'br';
    if (isBlock) list.push(null);
    this.addChildren(list, element, style, muted || Boolean(control));
    if (isBlock) list.push(null);
  }

  nodeFor(element, style, role, name, isClickable) {
    // A label shows the state of the hidden control that it stands for.
    const marks = statesOf(controlOf(element) ?? element, role);
    if (scrolls(element, style)) marks.push('scrollable');
    if (isClickable || CONTROLS.has(role) || marks.includes('scrollable'))
      marks.push(`ref=${refOf(element, this.counter)}`);
    const head = [
      role ?? 'generic',
      name && JSON.stringify(name),
      ...marks.map((mark) => `[${mark}]`),
    ];
    const node = {
      role,
      isPlain: !name && marks.length === 0,
      head: head.filter(Boolean).join(' '),
      children: [],
    };
    this.room -= node.isPlain ? 0 : node.head.length;

    if (role === 'iframe')
      node.children.push({ head: FRAME_MARK + (this.frames.push(element) - 1), children: [] });
    else if (matches(element, 'input, select, textarea, progress, meter, svg'))
      this.addText(node.children, squeeze(shownValue(element), 2000));
    else this.addChildren(node.children, element, style, saysContent(element, role, name));
    if (role === 'link') node.children.unshift(shortUrl(element), null);

    node.children = tidy(node.children);
    return node;
  }

  of(root) {
    const list = [];
    this.addElement(list, root, null, false);
    return linesOf(tidy(list), '').join('\n');
  }
}

// An item or a cell that holds one thing is that thing.
function tidy(list) {
  const isWrapper = (node) =>
    node.isPlain &&
    (CELLS.has(node.role) || (node.role === 'listitem' && node.children.length === 1));
  return list
    .map((item) => (typeof item === 'string' ? squeeze(item) : item))
    .filter(
      (item) => item && !(item.isPlain && item.children.length === 0 && !CELLS.has(item.role)),
    )
    .flatMap((item) =>
      item.head && isWrapper(item) ? (item.children.length ? item.children : ['-']) : [item],
    );
}

function linesOf(list, indent) {
  return list.flatMap((item) => {
    if (typeof item === 'string') return `${indent}text: ${item}`;
    const { head, role, children } = item;
    const isText = children.every((child) => typeof child === 'string');
    if (children.length === 0) return indent + head;
    if (isText && (children.length === 1 || role === 'row'))
      return `${indent}${head}: ${children.join(' | ')}`;
    return [indent + head, ...linesOf(children, `${indent} `)];
  });
}

// innerText is exact, but leaves out shadow roots and frames. So it serves all that holds neither.
function plainText(root, frames) {
  const special = new Set();
  for (const element of [root, ...walk(root), ...(root.shadowRoot ? walk(root.shadowRoot) : [])]) {
    if (element.shadowRoot || matches(element, 'iframe, frame, slot'))
      closest(element, (node) => special.has(node) || !special.add(node));
  }

  const textOf = (node) => {
    if (node.nodeType === Node.TEXT_NODE)
      return node.data.replace(/\s+/g, ' ').replaceAll(FRAME_MARK, '');
    if (node.nodeType !== Node.ELEMENT_NODE || (node !== root && !isShown(node))) return '';
    if (matches(node, 'iframe, frame')) return `\n${FRAME_MARK}${frames.push(node) - 1}\n`;
    const text = special.has(node)
      ? [...childrenOf(node)].map(textOf).join('')
      : (node.innerText ?? node.textContent).replaceAll(FRAME_MARK, '');
    return /^(inline|contents)/.test(getComputedStyle(node).display) ? text : `\n${text}\n`;
  };
  const text = matches(root, 'input, textarea')
    ? root.value.replaceAll(FRAME_MARK, '')
    : textOf(root);
  return text.replace(/\n\s*\n/g, '\n\n').trim();
}
