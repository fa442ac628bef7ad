// All that chooses what is shown stands in the address, so a view can be shared and reloaded:
// #/  #/rule/NAME  #/caller/TEXT, each with options such as ?window=1h.
import { queryOf } from './api.js';

const BEFORE_LOGIN = `ratelimit ${location.pathname}`;

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function address() {
  const [, view = 'overview', name = '', query] = location.hash.match(/^#\/?(?:(rule|caller)\/([^?]+))?(?:\?(.*))?$/) ?? [];
  return { view, name: decode(name), options: Object.fromEntries(new URLSearchParams(query)) };
}

/** A time that the operator has chosen goes along to the other views. */
export function hrefOf(view, name, options = { window: address().options.window }) {
  return `#/${view === 'overview' ? '' : `${view}/${encodeURIComponent(name.toWellFormed?.() ?? name)}`}${queryOf(options)}`;
}

export function setOptions(changed) {
  const { view, name, options } = address();
  location.replace(hrefOf(view, name, { ...options, ...changed }));
}

/** A login form drops what follows the # of an address. */
export function logInAgain() {
  sessionStorage.setItem(BEFORE_LOGIN, location.hash);
  location.reload();
}

export function returnFromLogin() {
  const hash = sessionStorage.getItem(BEFORE_LOGIN);
  sessionStorage.removeItem(BEFORE_LOGIN);
  if (hash && !location.hash) history.replaceState(null, '', hash);
}
