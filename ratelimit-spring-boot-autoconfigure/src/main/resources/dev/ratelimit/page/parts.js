// The pieces that all views are made of.
import { hrefOf } from './address.js';
import { h } from './dom.js';
import { count, message, partsOf } from './words.js';

export const badge = (text, tone = '') => h(`span.badge.${tone}`, null, text);
export const empty = (text) => h('p.empty', null, text);
export const hint = (...text) => h('p.hint', null, text);
export const banner = (tone, ...content) => h(`div.banner.${tone}`, null, content);
export const actions = (...buttons) => h('div.actions', null, buttons);

/** The label tells apart buttons with the same text. */
export const button = (text, onclick, { tone = '', label } = {}) => h(`button.${tone}`, { type: 'button', onclick, 'aria-label': label }, text);

/** What is missing from the figures beside it, or assumed in them. */
export const caveats = (notes = []) => notes.map((note) => h('p.caveat', null, message(note)));

export const card = (id, title, tools, ...content) => h('section.card', { id }, h('div.card-head', null, h('h2', null, title), tools), content);

export const heading = (above, title, below, tools) => h('div.heading', null,
  h('div', null, above && h('p.above', null, above), h('h1', null, title), below && h('p.below', null, below)), tools);

export const figure = (label, value, detail, tone = '') => h(`div.figure.${tone}`, null, h('dt', null, label), h('dd', null, h('strong', null, value), detail && h('span', null, detail)));
export const figures = (...each) => h('dl.figures', null, each);

/** A head is a text, or a text and the classes of its column: `number` aligns it, and `minor` hides it on a phone. */
export function table(heads, rows) {
  const columns = heads.map((head) => [head].flat());
  return h('div.table', null, h('table', null,
    h('thead', null, h('tr', null, columns.map(([text, kind = '']) => h(`th.${kind}`, { scope: 'col' }, text)))),
    h('tbody', null, rows.map((cells) => h('tr', null, columns.map(([, kind = ''], at) => h(`td.${kind}`, null, cells[at])))))));
}

export const lines = (first, second) => [h('div', null, first), second && h('div.hint', null, second)];
export const refusals = (number) => h(number > 0 ? 'span.refused' : 'span.zero', null, count(number));

export function select(label, choices, chosen, onchoice) {
  return h('select', { 'aria-label': label, onchange: ({ target }) => onchoice(target.value) },
    choices.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
}

export const ruleLink = (name) => h('a.name', { href: hrefOf('rule', name) }, name);

/** `bdi` keeps a name that is written from right to left from turning its neighbours around. */
export const callerName = (caller) => partsOf(caller).map(({ value, isDigest }, at) => [at > 0 && ' · ', h(isDigest ? 'bdi.code' : 'bdi', null, value)]);
export const callerKind = (caller) => partsOf(caller).map(({ source }) => source).join(' and ');
export const callerLink = (caller) => [h('a.name', { href: hrefOf('caller', caller) }, callerName(caller)), ' ', h('span.kind', null, callerKind(caller))];

export const modeBadge = (mode) => ({ shadow: badge('Shadow', 'warn'), disabled: badge('Off') }[mode]);

/** A page that is served over plain HTTP has no clipboard, so the text is selected there. */
export function yaml(text) {
  async function copy({ currentTarget }) {
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    if (!copied) getSelection().selectAllChildren(currentTarget.previousSibling);
    currentTarget.textContent = copied ? 'Copied' : 'Now copy it';
  }
  return h('div.yaml', null, h('pre', { tabindex: 0 }, text), button('Copy YAML', copy, { tone: 'small' }));
}
