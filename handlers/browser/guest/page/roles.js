// What an element is, what it is called, and what state it is in.
/* global childrenOf, labelsOf, matches, squeeze */
/* exported CONTROLS, NAMED_BY_CONTENT, contentOf, isDisabled, isShown, nameOf, roleOf, statesOf */

const TAG_ROLES = {
  article: 'article',
  aside: 'complementary',
  button: 'button',
  canvas: 'canvas',
  details: 'group',
  dialog: 'dialog',
  fieldset: 'group',
  footer: 'contentinfo',
  form: 'form',
  header: 'banner',
  h1: 'heading',
  h2: 'heading',
  h3: 'heading',
  h4: 'heading',
  h5: 'heading',
  h6: 'heading',
  iframe: 'iframe',
  frame: 'iframe',
  img: 'img',
  svg: 'img',
  li: 'listitem',
  main: 'main',
  meter: 'meter',
  nav: 'navigation',
  ol: 'list',
  ul: 'list',
  progress: 'progressbar',
  summary: 'button',
  table: 'table',
  td: 'cell',
  th: 'cell',
  tr: 'row',
  textarea: 'textbox',
  audio: 'audio',
  video: 'video',
};

const INPUT_ROLES = {
  button: 'button',
  submit: 'button',
  reset: 'button',
  image: 'button',
  file: 'button',
  checkbox: 'checkbox',
  radio: 'radio',
  range: 'slider',
  number: 'spinbutton',
  search: 'searchbox',
};

const words = (text) => new Set(text.split(' '));

const NAMED_BY_CONTENT = words(
  'button checkbox heading link menuitem menuitemcheckbox menuitemradio option radio switch tab',
);
const CONTROLS = words(
  'button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio ' +
    'searchbox slider spinbutton switch tab textbox treeitem canvas audio video',
);

function roleOf(element) {
  const [given] = squeeze(element.getAttribute('role')).split(' ');
  if (given) return ['none', 'presentation', 'generic'].includes(given) ? null : given;

  const tag = element.localName;
  if (tag === 'a' || tag === 'area') return element.hasAttribute('href') ? 'link' : null;
  if (tag === 'input') return INPUT_ROLES[element.type] ?? 'textbox';
  if (tag === 'select') return element.multiple || element.size > 1 ? 'listbox' : 'combobox';
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return 'textbox';
  return Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : null;
}

function isShown(element) {
  if (element.getAttribute('aria-hidden') === 'true') return false;
  return element.checkVisibility() || getComputedStyle(element).display === 'contents';
}

const isDisabled = (element) => matches(element, ':disabled, [aria-disabled=true]');

function ownLabel(element) {
  const title = element.localName === 'svg' ? element.querySelector('title')?.textContent : null;
  return element.getAttribute('aria-label') || element.getAttribute('alt') || title;
}

function contentOf(node) {
  const pieces = [...childrenOf(node)].map((child) => {
    if (child.nodeType === Node.TEXT_NODE) return child.data;
    if (
      child.nodeType !== Node.ELEMENT_NODE ||
      matches(child, 'select, textarea') ||
      !isShown(child)
    )
      return '';
    const text = ownLabel(child) || contentOf(child);
    return getComputedStyle(child).display === 'inline' && child.localName !== 'br'
      ? text
      : ` ${text} `;
  });
  return pieces.join('');
}

function nameOf(element, role) {
  const ids = squeeze(element.getAttribute('aria-labelledby')).split(' ');
  const referred = ids.map((id) => element.getRootNode().getElementById(id)).filter(Boolean);
  const isPushButton = matches(element, 'input:is([type=button], [type=submit], [type=reset])');
  const sources = [
    () => referred.map((label) => label.textContent).join(' '),
    () => ownLabel(element),
    () => labelsOf(element).map(contentOf).join(' '),
    () => (isPushButton ? element.value || element.type : ''),
    () =>
      matches(element, 'fieldset, table')
        ? element.querySelector(':scope > :is(legend, caption)')?.textContent
        : '',
    () => (NAMED_BY_CONTENT.has(role) ? contentOf(element) : ''),
    () => element.getAttribute('title') || element.getAttribute('placeholder'),
  ];
  for (const source of sources) {
    const name = squeeze(source(), 300);
    if (name) return name;
  }
  return '';
}

function statesOf(element, role) {
  const says = (name) => element.getAttribute(`aria-${name}`) === 'true';
  const level = element.getAttribute('aria-level') ?? element.localName.match(/^h(\d)$/)?.[1];
  const states = {
    [`level=${squeeze(level, 2)}`]: role === 'heading' && level,
    [`type=${element.type}`]: matches(
      element,
      'input:is([type=password], [type=file], [type*=date], [type=time], [type=color])',
    ),
    checked: element.checked === true || says('checked'),
    mixed: element.indeterminate === true || element.getAttribute('aria-checked') === 'mixed',
    disabled: isDisabled(element),
    expanded: says('expanded') || matches(element, 'details[open] > summary'),
    collapsed: element.getAttribute('aria-expanded') === 'false',
    readonly: matches(element, ':is(input, textarea)[readonly]'),
    pressed: says('pressed'),
    selected: says('selected'),
    required: element.required === true || says('required'),
    invalid: matches(element, ':user-invalid') || says('invalid'),
    focused: matches(element, ':focus'),
  };
  return Object.keys(states).filter((state) => states[state]);
}
