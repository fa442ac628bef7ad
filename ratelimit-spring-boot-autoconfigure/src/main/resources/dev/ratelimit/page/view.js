// Everything is set as text and never as markup, since callers choose their own names.
const LONG_WORD = /\S{13}/;

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString('en');
export const percent = (share) => (share > 0 && share < 0.001 ? 'under 0.1%' : `${Number((share * 100).toFixed(1))}%`);
export const time = (instant) => new Date(instant).toLocaleString([], { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });
export const span = (iso) => (iso === 'never' ? iso : `in ${iso.slice(2).replace(/\.\d+/, '').replace(/(\D)(?=\d)/g, '$1 ').toLowerCase()}`);

export function element(tag, text, className = '') {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** An equal text is not set again, or a screen reader would repeat it at each refresh. */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function button(text, onclick, label = text) {
  return Object.assign(element('button', text), { type: 'button', onclick, ariaLabel: label });
}

export function table(caption, heads, rows) {
  const made = document.createElement('table');
  if (caption) made.createCaption().textContent = caption;
  made.createTHead().insertRow().append(...heads.map((head) => Object.assign(element('th', head), { scope: 'col' })));
  const body = made.createTBody();
  for (const cells of rows) {
    const row = body.insertRow();
    cells.forEach((cell) => Object.assign(row.insertCell(), { className: LONG_WORD.test(cell.textContent ?? cell) ? 'long' : '' }).append(cell));
  }
  return made;
}

/** Replaces what a part shows, and keeps the keyboard's place in it. */
export function show(id, ...parts) {
  const place = byId(id).contains(document.activeElement) && document.activeElement.ariaLabel;
  byId(id).replaceChildren(...parts);
  if (place) [...byId(id).querySelectorAll('button')].find((each) => each.ariaLabel === place)?.focus({ preventScroll: true });
}

/** Gives a function that runs a request, and drops its outcome if a later one has begun. */
export function latestOnly() {
  let latest = 0;
  return (request, onAnswer, onFailure) => {
    const own = ++latest;
    return request.then((answer) => own === latest && onAnswer(answer), (failure) => own === latest && onFailure(failure));
  };
}
