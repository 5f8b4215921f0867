// xterm.js writes <style> elements and style attributes, which the CSP forbids, and not all its
// parts honour `documentOverride`. So once this is loaded, what `document.createElement` makes
// sets its styles through the CSSOM, which the CSP allows. Parsed markup gains nothing by it.

const createElement = document.createElement.bind(document);

function adoptedStyleElement(): HTMLElement {
  const element = createElement('template');
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

  element.remove = () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((each) => each !== sheet);
    Element.prototype.remove.call(element);
  };
  return Object.defineProperty(element, 'textContent', { set: (css) => sheet.replaceSync(css) });
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

document.createElement = (tag: string) =>
  tag === 'style' ? adoptedStyleElement() : Object.assign(createElement(tag), { setAttribute });
