import { read, write } from './api.js';
import { button, byId, count, element, latestOnly, say, show, span, table, time } from './view.js';

const ACTIONS = [
  { value: 'block', text: 'Block the caller', endpoint: 'ratelimitcallers' },
  { value: 'exempt', text: 'Exempt the caller', endpoint: 'ratelimitcallers' },
  { value: 'caller', text: 'Override for the caller', endpoint: 'ratelimit' },
  { value: 'rule', text: 'Override for everyone', endpoint: 'ratelimit' },
];
const lookups = latestOnly();
let writable = [];
let afterChange;
let shownCaller;

function describe({ order, rules, refusals, notes }) {
  const all = Object.entries(rules);
  const inUse = all.filter(([rule, { banned, overrides, quotas }]) => (
    rule === byId('rule').value || banned || overrides.length > 0 || quotas.some(({ limit, remaining }) => remaining !== limit)));
  const quotas = inUse.flatMap(([rule, { plan, banned, quotas: own }]) => (
    own.length === 0 ? [[rule, plan ?? '–', 'no limit', '']] : own.map(({ policy, limit, remaining, resetAt }) => (
      [policy, plan ?? '–', banned ? 'banned' : `${count(remaining)} of ${count(limit)}`, remaining < limit ? time(resetAt) : '']))));
  return [
    order && element('p', `They are ${order.action === 'block' ? 'blocked' : 'exempt'}${order.expiresIn === 'never' ? ' until that is lifted' : `. That ends ${span(order.expiresIn)}`}.${order.reason && ` Reason: ${order.reason}`}`, 'notice'),
    quotas.length > 0 && table('', ['Limit', 'Plan assumed', 'Left', 'Whole again'], quotas),
    all.length > inUse.length && element('p', `Other rules under which they have their whole quota: ${all.length - inUse.length}.`, 'hint'),
    refusals.length > 0
      ? table('', ['Refused at', 'Rule', 'Reason', 'Times'], refusals.map((each) => [time(each.minute), each.rule, each.reason, count(each.count)]))
      : element('p', 'No refusals are known in this time.'),
    ...notes.map((note) => element('p', note, 'hint')),
  ].filter(Boolean);
}

export function lookUp(caller) {
  byId('caller').value = caller;
  if (caller !== shownCaller) show('standing');
  shownCaller = caller;
  showEffect();
  return lookups(read('ratelimitcallers', [], { caller: caller || ' ', window: byId('window').value }), (answer) => {
    say('lookup-notice', '');
    show('standing', ...describe(answer));
  }, (failure) => {
    say('lookup-notice', failure.message);
    show('standing');
  });
}

function showEffect() {
  const caller = byId('caller').value.trim() || 'the caller above';
  const limit = `the limit ${byId('limit').value.trim() || 'above'} under the rule ${byId('rule').value}`;
  say('effect', {
    block: `This refuses ${caller} under every rule.`,
    exempt: `This lets ${caller} pass every rule but those against guessing, and still counts them.`,
    caller: `This gives ${caller} ${limit}.`,
    rule: `This sets ${limit}, for all who have no plan.`,
  }[byId('action').value] ?? '');
}

async function change(request, done) {
  try {
    const { notes = [] } = await request;
    say('outcome', [done, ...notes].join(' '));
    await afterChange();
    if (document.activeElement === document.body) byId('outcome').focus();
    if (byId('standing').hasChildNodes()) await lookUp(byId('caller').value);
  } catch (failure) {
    say('outcome', failure.message);
  }
}

function apply() {
  const action = byId('action').value;
  const terms = { expiresIn: byId('expires').value, reason: byId('reason').value };
  const caller = action === 'rule' ? {} : { caller: byId('caller').value };
  change(action === 'block' || action === 'exempt'
    ? write('POST', 'ratelimitcallers', [], { ...caller, action, ...terms })
    : write('POST', 'ratelimit', [byId('rule').value], { ...caller, limit: byId('limit').value, ...terms }), 'It is in force.');
}

export function showInForce({ callers: orders, next }, rules) {
  const lift = (endpoint, path, caller, what, action) => (!writable.includes(endpoint) ? ''
    : button('Lift', () => change(write('DELETE', endpoint, path, { caller, action }), 'It is lifted.'), `Lift ${what} for ${caller ?? 'everyone'}`));
  const rows = [
    ...orders.map(({ caller, action, reason, expiresIn }) => [caller, action, reason, span(expiresIn), lift('ratelimitcallers', [], caller, action, action)]),
    ...Object.entries(rules).flatMap(([rule, { overrides }]) => overrides.map(({ caller, limit, mode, reason, expiresIn }) => (
      [caller ?? 'everyone', `${rule}: ${limit ?? mode}`, reason ?? '', span(expiresIn), lift('ratelimit', [rule, 'override'], caller, rule)]))),
  ];
  const more = next || Object.values(rules).some(({ moreOverrides }) => moreOverrides)
    ? [element('p', 'There are more than are shown here. To find one, look the caller up.', 'hint')] : [];
  show('in-force', rows.length > 0 ? table('In force', ['Caller', 'What', 'Why', 'Ends', ''], rows) : element('p', 'No block, exemption or override is in force.', 'hint'), ...more);
}

export function setUpCallers(session, onChange) {
  ({ writable } = session);
  afterChange = onChange;
  const actions = ACTIONS.filter(({ endpoint }) => writable.includes(endpoint));
  byId('action').replaceChildren(...actions.map(({ text, value }) => new Option(text, value)));
  byId('act').hidden = actions.length === 0;
  say('read-only', ['ratelimitcallers', 'ratelimit'].filter((endpoint) => !writable.includes(endpoint))
    .map((endpoint) => `To ${endpoint === 'ratelimit' ? 'override' : 'block or exempt'}, set management.endpoint.${endpoint}.access to unrestricted.`).join(' '));
  byId('lookup').onsubmit = (event) => {
    event.preventDefault();
    lookUp(byId('caller').value);
  };
  byId('act').onsubmit = (event) => {
    event.preventDefault();
    apply();
  };
  byId('action').onchange = showEffect;
  byId('caller').oninput = showEffect;
  byId('limit').addEventListener('tried', showEffect);
  showEffect();
}
