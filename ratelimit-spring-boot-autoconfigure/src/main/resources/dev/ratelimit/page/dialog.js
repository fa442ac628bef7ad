// Every change goes through this dialog. It shows what the fields would change, and offers to apply only what it has shown.
import { Conflict, LoggedOut, Mistake } from './api.js';
import { byId, h, show } from './dom.js';
import { actions, banner, button, hint } from './parts.js';
import { loginButton } from './status.js';
import { capital, message } from './words.js';

const TYPING_MILLIS = 250;
const OUTCOME_MILLIS = 8000;
const LENGTHS = [['15m', 'for 15 minutes'], ['1h', 'for 1 hour'], ['1d', 'for 1 day'], ['7d', 'for 7 days'], ['30d', 'for 30 days'], ['365d', 'for 1 year'], ['', 'until it is taken back']];
// An end is worked out from the time that is left, so two readings of it differ a little.
const SAME_END_MILLIS = 30_000;
let outcomeTimer;

export const field = (label, control, help) => h('label.field', null, h('span', null, label), control, help && h('span.hint', null, help));
export const input = (name, attributes) => h('input', { name, autocomplete: 'off', spellcheck: 'false', ...attributes });
export const choice = (name, choices, chosen) => h('select', { name }, choices.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
export const reasonField = () => field('Reason', input('reason', { maxlength: 200, required: true }));
export const lengthField = (chosen) => field('Lasts', choice('expiresIn', LENGTHS.map(([value, text]) => [value, capital(text)]), chosen));
export const lengthOf = (expiresIn) => LENGTHS.find(([value]) => value === expiresIn)[1];

/** Each row has a label, what is now, and what would be. */
export const differences = (rows) => h('dl.settings.differences', null, rows.map(([label, before, after]) => [h('dt', null, label),
  h('dd', null, before && [h('del.code', null, before), h('span.hint', null, ' becomes ')], h('ins.code', null, after))]));

const trouble = (failure) => banner(failure instanceof Mistake ? 'warn' : 'bad', h('p', null, capital(message(failure.message))), failure instanceof LoggedOut && loginButton());

const confirmation = (text) => text && h('label.banner.bad', null, h('input', { type: 'checkbox', name: 'understood', required: true }),
  h('span', null, h('strong', null, "This can't be undone. "), text));

const isSame = (basis, other = []) => basis.length === other.length
  && basis.every((each, at) => (each instanceof Date ? Math.abs(each - other[at]) < SAME_END_MILLIS : each === other[at]));

export function announce(text) {
  show(byId('outcome'), h('p', null, text));
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => show(byId('outcome')), OUTCOME_MILLIS);
}

/**
 * `preview(values)` gives what to `show`, and a function to `apply` it unless there is nothing to apply. That takes the reason,
 * and gives what to say when it is done. `irreversible` is a warning that the operator must confirm. The preview gives it
 * where it depends on the fields.
 * It may give a `basis`, a list of what a colleague could change meanwhile. That is read again just before the change is made.
 */
export function openDialog({ title, fields, verb, tone = 'primary', irreversible, isWide, preview }) {
  const dialog = byId('dialog');
  const effect = h('div', { id: 'effect', 'aria-live': 'polite' }, hint('Checking…'));
  const failed = h('div', { id: 'failure', role: 'alert' });
  const warning = h('div.warning', null, confirmation(irreversible));
  const submit = verb && h(`button.${tone}`, { id: 'apply', disabled: true }, verb);
  const form = h('form', null,
    h('h2', { id: 'dialog-title' }, title),
    h('div.dialog-body', null, fields && h('div.fields', null, fields), h('div.effect', null, h('h3', null, 'What will change'), effect)),
    h('div.dialog-foot', null,
      warning,
      failed,
      actions(button(verb ? 'Cancel' : 'Close', () => dialog.close()), submit)));
  let apply;
  let basis;
  let latest = 0;
  let timer;

  function offer(given) {
    apply = given;
    if (submit) submit.disabled = !apply;
  }

  function check(afterMillis) {
    const own = ++latest;
    offer(null);
    effect.ariaBusy = 'true';
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const result = await (async () => preview(Object.fromEntries(new FormData(form)), form))().catch((failure) => ({ show: trouble(failure) }));
      if (own !== latest) return;
      show(effect, result.show);
      if (!irreversible) warning.replaceChildren(confirmation(result.irreversible) || '');
      if (failed.textContent === effect.textContent) show(failed);
      effect.ariaBusy = 'false';
      basis = result.basis;
      offer(result.apply);
    }, afterMillis);
  }

  form.oninput = ({ target }) => {
    if (['reason', 'understood'].includes(target.name)) return;
    show(failed);
    check(TYPING_MILLIS);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [shown, shownBasis, values] = [apply, basis, Object.fromEntries(new FormData(form))];
    if (!shown) return;
    offer(null);
    submit.textContent = 'Working…';
    try {
      if (shownBasis && !isSame(shownBasis, (await preview(values, form)).basis)) {
        throw new Conflict('This has changed since the preview, so nothing was done. Check the new preview.');
      }
      announce(await shown(values.reason));
      if (form.isConnected) dialog.close();
    } catch (failure) {
      show(failed, trouble(failure));
      if (!dialog.open || !form.isConnected) announce(message(failure.message));
      if (failure instanceof Conflict || failure instanceof Mistake) check(0);
      else if (effect.ariaBusy === 'false' && !apply) offer(shown);
    }
    submit.textContent = verb;
    dispatchEvent(new Event('changed'));
  };
  show(byId('outcome'));
  dialog.className = isWide ? 'wide' : '';
  dialog.replaceChildren(form);
  dialog.showModal();
  check(0);
}
