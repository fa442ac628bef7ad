// The state of the stores and the nodes, which stands above every view.
import { logInAgain } from './address.js';
import { byId, h, show } from './dom.js';
import { badge, banner, button } from './parts.js';
import { plural } from './words.js';

const STORES = { redis: 'Redis', postgres: 'PostgreSQL', memory: 'Memory' };

const named = (stores) => stores.map((store) => STORES[store] ?? store).join(' and ');
const alert = (tone, title, text) => banner(tone, h('p', null, h('strong', null, title), ' ', text));

function alertsOf(status) {
  const { degraded, degradedStores = [status.store], timesEmptied, countsDropped, problem, sharesStale, silentRegions = [], disagreeingRegions = {} } = status;
  const disagreeing = Object.entries(disagreeingRegions).map(([region, shares]) => `${region} has ${shares}`);
  return [
    degraded && alert('bad', `This node can't reach ${named(degradedStores)}.`, 'Each rule follows its on-failure setting. Figures may be missing, and changes must wait.'),
    timesEmptied > 0 && alert('bad', `The store has lost its data${timesEmptied > 1 ? ` ${timesEmptied} times` : ''} since this node started.`,
      'Quotas began afresh. Earlier blocks, overrides, rule changes, credit and traffic may be gone, so make those changes again.'),
    countsDropped && alert('bad', 'The memory store is full, and has dropped counts.', 'Some callers got more than their limit. Raise ratelimit.memory.capacity.'),
    problem && alert('bad', 'This needs a person.', problem),
    sharesStale && alert('warn', "The regions' shares are out of date.", ''),
    silentRegions.length > 0 && alert('warn', 'Some regions are silent:', silentRegions.join(', ')),
    disagreeing.length > 0 && alert('warn', 'The regions disagree on their shares:', `${disagreeing.join('; ')}. Give all of them the same ratelimit.region.shares.`),
  ].filter(Boolean);
}

export function showStatus(status) {
  const alerts = alertsOf(status);
  const nodes = status.store === 'memory' ? 'this node only' : plural(status.instances, 'node');
  const state = status.degraded ? 'unreachable' : alerts.length > 0 ? 'needs attention' : nodes;
  show(byId('health'), badge(`${named(status.degraded ? status.degradedStores ?? [status.store] : status.stores)} · ${state}`, alerts.length > 0 ? 'dot.bad' : 'dot.good'));
  show(byId('alerts'), alerts);
}

export function showUnknownStatus() {
  show(byId('health'), badge('State not known', 'dot'));
}

export function warningsOf({ warnings }) {
  return warnings.length > 0 && h('details.banner.warn', { id: 'warnings' },
    h('summary', null, `${plural(warnings.length, 'warning')} on this node`),
    h('ul', null, warnings.map((text) => h('li', null, text))));
}

export const loginButton = () => button('Log in again', logInAgain, { tone: 'small' });
