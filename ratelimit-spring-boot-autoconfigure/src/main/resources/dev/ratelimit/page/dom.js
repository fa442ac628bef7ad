// Builds and updates elements. Everything is set as text and never as markup, since callers choose their own names.
const SVG_TAGS = new Set(['svg', 'g', 'rect', 'title']);
const HANDLERS = ['onclick', 'oninput', 'onchange'];

export const byId = (id) => document.getElementById(id);

const nodesOf = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** The tag may have classes, as in `p.hint`. A child or an attribute that is false or null is left out. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split('.').filter(Boolean);
  const made = SVG_TAGS.has(name) ? document.createElementNS('http://www.w3.org/2000/svg', name) : document.createElement(name);
  if (classes.length > 0) made.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith('on')) made[key] = value;
    else if (value !== false && value != null) made.setAttribute(key, value === true ? '' : value);
  }
  made.append(...nodesOf(children));
  return made;
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, at) => {
    const present = old.childNodes[at];
    if (!present) old.append(node);
    else if (present.nodeName !== node.nodeName) present.replaceWith(node);
    else if (node.nodeType !== Node.TEXT_NODE) patchElement(present, node);
    else if (present.data !== node.data) present.data = node.data;
  });
}

function patchElement(old, fresh) {
  old.getAttributeNames().filter((name) => name !== 'open' && !fresh.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
  [...fresh.attributes].filter(({ name, value }) => old.getAttribute(name) !== value).forEach(({ name, value }) => old.setAttribute(name, value));
  HANDLERS.forEach((name) => { old[name] = fresh[name]; });
  const { value } = fresh;
  patchChildren(old, fresh);
  if (old.matches('input, select') && old !== document.activeElement) old.value = value;
}

const identityOf = (control) => [control.nodeName, control.getAttribute('href'), control.ariaLabel ?? control.textContent].join();

/** Changes only what differs, so that the keyboard keeps its place and a screen reader doesn't repeat itself. */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.matches('a, button') && identityOf(document.activeElement);
  patchChildren(parent, h('div', null, children));
  if (focused && identityOf(document.activeElement) !== focused) {
    ([...parent.querySelectorAll('a, button')].find((control) => identityOf(control) === focused) ?? parent).focus({ preventScroll: true });
  }
}
