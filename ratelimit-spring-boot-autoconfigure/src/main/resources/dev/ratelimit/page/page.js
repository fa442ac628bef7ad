// Shows the view that the address names, and keeps it fresh. What it can't refresh, it marks as stale.
import { address, hrefOf, returnFromLogin, setOptions } from './address.js';
import { canWrite, hasSession, LoggedOut, Mistake, openSession, read } from './api.js';
import * as caller from './caller.js';
import { byId, h, show } from './dom.js';
import * as overview from './overview.js';
import { banner, empty, heading } from './parts.js';
import * as rule from './rule.js';
import { loginButton, showStatus, showUnknownStatus } from './status.js';
import { capital, message } from './words.js';

const VIEWS = { overview, rule, caller };
const WINDOWS = [['5m', 5, '5 minutes'], ['15m', 15, '15 minutes'], ['1h', 60, 'hour'], ['6h', 360, '6 hours'], ['24h', 1440, '24 hours'], ['7d', 10_080, '7 days']];
const DEFAULT_WINDOW = '15m';
const REFRESH_MILLIS = 5000;
// A slow view is asked for less often, so that the page keeps the server busy for a tenth of the time at most.
const REST_FACTOR = 10;

const main = byId('view');
let latest = 0;
let timer;
/** The address whose answer stands on the page, and when it was read. */
let shown;

/** Offers the times that summaries are kept for, and gives the one to show. */
function chooseWindow({ insight, keepMinutes }, wanted) {
  const kept = WINDOWS.filter(([, minutes]) => minutes <= keepMinutes);
  const [window, , words] = kept.find(([value]) => value === wanted) ?? kept.at(-1);
  show(byId('window'), kept.map(([value, , text]) => h('option', { value }, `Last ${text}`)));
  Object.assign(byId('window'), { value: window, hidden: !insight });
  return { window, time: `in the last ${words}` };
}

function showFreshness(state) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isReadOnly = !['ratelimit', 'ratelimitcallers', 'ratelimitrules'].some(canWrite);
  show(byId('freshness'), `Read at ${shown.at.toLocaleTimeString()}. ${state} Times are in ${zone}.`,
    isReadOnly && " The page only reads. To allow changes, set the endpoints' access to unrestricted.");
}

function showFailure(failure, { view, name }) {
  const text = capital(message(failure.message));
  const isStale = shown?.hash === location.hash && !(failure instanceof Mistake);
  main.classList.toggle('stale', isStale);
  if (!isStale) {
    shown = undefined;
    show(byId('freshness'));
    show(main, failure instanceof Mistake && [heading(name && capital(view), h('bdi', null, name || 'Overview')), banner('warn', text)]);
  }
  if (failure instanceof Mistake) return show(byId('stale'));
  showUnknownStatus();
  if (isStale) showFreshness('It could not be refreshed.');
  return show(byId('stale'), banner('bad', h('p', null, h('strong', null, text), isStale && ` What you see is stale: it was read at ${shown.at.toLocaleTimeString()}.`),
    failure instanceof LoggedOut && loginButton()));
}

async function refresh() {
  const own = ++latest;
  const began = performance.now();
  const { hash } = location;
  const place = address();
  const view = VIEWS[place.view];
  clearTimeout(timer);
  try {
    if (!hasSession()) await openSession();
    const status = await read('overview/status');
    if (own !== latest) return;
    showStatus(status);
    const context = { ...place, status, ...chooseWindow(status, place.options.window ?? view.DEFAULT_WINDOW ?? DEFAULT_WINDOW) };
    const answer = await view.load(context);
    if (own !== latest) return;
    show(main, view.render(answer, context));
    show(byId('stale'));
    main.classList.remove('stale');
    shown = { hash, at: new Date() };
    showFreshness('It refreshes by itself.');
  } catch (failure) {
    if (own !== latest) return;
    showFailure(failure, place);
  }
  main.ariaBusy = 'false';
  timer = setTimeout(refreshUnlessInUse, Math.min(6 * REFRESH_MILLIS, Math.max(REFRESH_MILLIS, REST_FACTOR * (performance.now() - began))));
}

/** New figures would move the text under a selection. */
function refreshUnlessInUse() {
  const selection = getSelection();
  const isSelecting = shown && !selection.isCollapsed && main.contains(selection.anchorNode);
  if (!document.hidden && !isSelecting) return refresh();
  if (isSelecting) show(byId('stale'), h('p.paused', null, `Paused while text is selected. Read at ${shown.at.toLocaleTimeString()}.`));
  clearTimeout(timer);
  timer = setTimeout(refreshUnlessInUse, 1000);
  return undefined;
}

let subject;

/** One subject's answer must never stand under another's name, so it goes at once. */
function navigate() {
  const { view, name } = address();
  if (subject !== `${view}/${name}`) {
    byId('dialog').close();
    main.replaceChildren(empty('Loading…'));
    if (subject) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    subject = `${view}/${name}`;
    shown = undefined;
    document.title = name ? `${name} · Rate limits` : 'Rate limits';
    byId('find').value = view === 'caller' ? name : '';
  }
  for (const link of [byId('home'), byId('back').firstChild]) link.href = hrefOf('overview');
  byId('back').hidden = view === 'overview';
  main.ariaBusy = 'true';
  refresh();
}

byId('search').onsubmit = (event) => {
  event.preventDefault();
  const href = hrefOf('caller', byId('find').value.trim());
  if (href === location.hash) navigate();
  else location.hash = href;
};
byId('window').onchange = ({ target }) => setOptions({ window: target.value });
addEventListener('hashchange', () => {
  // What was done to one caller must not be said under another's name.
  show(byId('outcome'));
  navigate();
});
addEventListener('changed', navigate);
document.onvisibilitychange = () => document.hidden || navigate();
returnFromLogin();
navigate();
