import { openSession, read, Refusal } from './api.js';
import { lookUp, setUpCallers, showInForce } from './callers.js';
import { drawTraffic } from './chart.js';
import { refreshPreview, setUpPreview } from './preview.js';
import { button, byId, count, element, latestOnly, percent, say, show, table } from './view.js';

const REFRESH_MILLIS = 5000;
const traffic = latestOnly();
let session;
let rules = {};
let freshAt;

function pick(caller) {
  lookUp(caller);
  byId('caller').focus();
}

function showOverview(overview) {
  const nodes = `${overview.instances} ${overview.instances === 1 ? 'node' : 'nodes'}`;
  say('health', `Store: ${overview.store}, ${overview.degraded ? 'degraded' : 'healthy'}, ${nodes}`);
  byId('health').className = overview.degraded || overview.problem ? 'trouble' : '';
  const warnings = [overview.problem, ...overview.warnings].filter(Boolean);
  byId('warnings').hidden = warnings.length === 0;
  byId('warnings').firstElementChild.textContent = `${warnings.length} ${warnings.length === 1 ? 'warning' : 'warnings'}`;
  byId('warnings').lastElementChild.replaceChildren(...warnings.map((text) => element('li', text)));
  if (Object.keys(overview.rules).join() !== Object.keys(rules).join()) {
    const chosen = byId('rule').value || decodeURIComponent(location.hash.slice(1));
    byId('rule').replaceChildren(...Object.keys(overview.rules).map((name) => new Option(name, name, false, name === chosen)));
  }
  ({ rules } = overview);
}

function showTraffic({ allowed, refused, callers, series, step, notes }) {
  say('allowed', count(allowed));
  say('refused', count(refused));
  say('traffic-notice', [allowed + refused === 0 ? 'This rule has had no traffic in this time yet.' : '', ...notes].join(' ').trim());
  drawTraffic(allowed + refused === 0 ? [] : series, step);
  const isExact = callers.every(({ error }) => error === 0);
  const rows = callers.map((each) => [
    button(each.caller, () => pick(each.caller)), count(each.allowed), count(each.refused),
    byId('by').value === 'used' ? percent(each.used) : count(each.units), ...(isExact ? [] : [count(each.error)])]);
  const heads = ['Caller', 'Allowed', 'Refused', byId('by').value === 'used' ? 'Quota used' : 'Units', ...(isExact ? [] : ['May lack'])];
  show('top', rows.length > 0 ? table('', heads, rows) : element('p', 'Nobody yet.', 'hint'));
}

function refreshRule(isNewQuestion) {
  const name = byId('rule').value;
  if (!name) return say('traffic-notice', 'There are no rules yet. Add one under ratelimit.rules.');
  const { limit, key, algorithm, mode } = rules[name];
  say('about-rule', `${limit.join(', ')} by ${key.join(' and ')}${limit.join().includes('/') ? `, as a ${algorithm}` : ''}${mode === 'enforce' ? '' : `. Its mode is ${mode}`}.`);
  return Promise.all([
    traffic(read('ratelimit', [name, 'top'], { window: byId('window').value, by: byId('by').value }), showTraffic, (failure) => {
      if (!(failure instanceof Refusal)) throw failure;
      ['allowed', 'refused'].forEach((id) => say(id, '–'));
      say('traffic-notice', failure.message);
      drawTraffic([], 'minute');
      show('top');
    }),
    refreshPreview(isNewQuestion, limit),
  ]);
}

async function refresh(isNewQuestion = false) {
  try {
    if (!session) {
      session = await openSession();
      setUpCallers(session, refresh);
    }
    showOverview(await read('ratelimit'));
    showInForce(session.paths.ratelimitcallers ? await read('ratelimitcallers') : { callers: [] }, rules);
    await refreshRule(isNewQuestion);
    freshAt = new Date();
    say('stale', '');
  } catch (failure) {
    const cause = failure instanceof TypeError || failure.name === 'TimeoutError' ? 'The server does not answer.' : failure.message;
    say('stale', freshAt ? `${cause} These figures are stale, from ${freshAt.toLocaleTimeString()}.` : cause);
    say('health', 'Store: not known');
    byId('health').className = 'trouble';
  }
  document.body.className = byId('stale').textContent ? 'stale' : '';
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MILLIS);
}

setUpPreview(pick);
byId('rule').onchange = () => {
  history.replaceState(null, '', `#${encodeURIComponent(byId('rule').value)}`);
  refresh(true);
};
byId('window').onchange = () => refresh(true);
byId('by').onchange = () => refresh();
document.onvisibilitychange = () => document.hidden || refresh();
keepFresh();
