// The first view: the rules that refuse most, the heaviest callers, and the blocks and exemptions.
import { setOptions } from './address.js';
import { canWrite, isExposed, read } from './api.js';
import { lift } from './caller-changes.js';
import { sparkline, trafficChart } from './chart.js';
import { h } from './dom.js';
import { actions, badge, banner, button, callerLink, card, caveats, empty, figure, figures, heading, hint, lines, modeBadge, refusals, ruleLink, table } from './parts.js';
import { addRule } from './rule-changes.js';
import { warningsOf } from './status.js';
import { count, countedBy, duration, limit, percent, plural } from './words.js';

const RULES_ON_A_PAGE = 25;

export async function load({ options, window }) {
  const [rules, heaviest, entries] = await Promise.all([
    read('overview/rules', { window, filter: options.filter, next: options.from }),
    read('overview/callers', { window }),
    isExposed('ratelimitcallers') && read('caller/entries', { next: options.after }),
  ]);
  return { rules, heaviest, entries };
}

function trafficCard({ allowed, refused, blocked, hasShadow, refusing, count: all, series, step, notes }, time) {
  const note = `A request counts once under each rule that it meets.${hasShadow ? ' The refusals include requests that a rule in shadow still served.' : ''}`;
  return card('traffic', `Traffic ${time}`, null,
    figures(
      figure('Allowed', count(allowed)),
      figure(blocked > 0 ? 'Refused by rules' : 'Refused', count(refused), refused > 0 && percent(refused / (allowed + refused)), refused > 0 ? 'refused' : ''),
      blocked > 0 && figure('Refused by blocks', count(blocked), 'not in the chart', 'refused'),
      figure('Rules that refused', count(refusing), `of ${count(all)}`)),
    caveats(notes),
    series && (allowed + refused > 0 ? trafficChart(series, step, note) : empty('No rule has had traffic in this time.')),
    !series && hint(note, ' Requests that a block refused are left out.'));
}

function rulesCard({ rules, matching, first, next, count: all }, options) {
  const rows = rules.map((each) => [
    lines([ruleLink(each.rule), modeBadge(each.mode), each.changed && badge('Changed', 'info'), each.billed && badge('Billed')],
      `${limit(each.limit)} ${countedBy(each.key)}${each.plans > 0 ? `, and ${plural(each.plans, 'plan')}` : ''}`),
    each.series && each.allowed + each.refused > 0 && sparkline(each.series),
    h(each.allowed > 0 ? 'span' : 'span.zero', null, count(each.allowed)),
    lines(refusals(each.refused), each.refused > 0 && `${percent(each.refused / (each.allowed + each.refused))}${each.hasShadow ? ', with shadow' : ''}`),
  ]);
  const filter = h('input', { type: 'search', 'aria-label': 'Filter the rules', placeholder: 'Filter', value: options.filter, oninput: ({ target }) => setOptions({ filter: target.value, from: null }) });
  return card('rules', 'Rules, worst first', filter,
    rows.length > 0 ? table(['Rule', ['', 'minor'], ['Allowed', 'number'], ['Refused', 'number']], rows)
      : empty(all > 0 ? 'No rule has such a name.' : 'There are no rules yet.'),
    (first > 0 || next) && actions(
      hint(`${count(first + 1)} to ${count(first + rows.length)} of ${count(matching)}`),
      first > 0 && button('Previous', () => setOptions({ from: Math.max(0, first - RULES_ON_A_PAGE) || null }), { tone: 'small' }),
      next && button('Next', () => setOptions({ from: next }), { tone: 'small', label: 'Next rules' })));
}

function callersCard({ callers, mostRefused, isExact, notes }) {
  if (mostRefused) {
    return card('callers', 'Most refused lately', null, mostRefused.length === 0 ? empty('This node has refused nobody lately.')
      : table(['Caller', ['Refused', 'number']], mostRefused.map((each) => [lines(callerLink(each.caller), each.rule), refusals(each.refusals)])),
    caveats(["These are this node's own, and names are known only with insight."]));
  }
  return card('callers', 'Heaviest callers', null, callers.length === 0 ? empty('Nobody has called in this time.')
    : table(['Caller', ['Allowed', 'number'], ['Refused', 'number']], callers.map((each) => [lines(callerLink(each.caller), each.rules.join(', ')), count(each.allowed), refusals(each.refused)])),
  caveats([...notes, ...(isExact ? [] : ['There are many callers, so these counts may be too low.'])]));
}

function entriesCard({ blocks, exemptions, entries, next }, options) {
  const rows = entries.map((entry) => [
    lines([callerLink(entry.caller), entry.action === 'block' ? badge('Blocked', 'bad') : badge('Exempt', 'good')],
      [entry.expiresIn === 'never' ? 'No end' : `Ends in ${duration(entry.expiresIn)}`, entry.reason && [' · ', h('bdi', null, entry.reason)]]),
    canWrite('ratelimitcallers') && button('Lift', () => lift(entry), { tone: 'small', label: `Lift: ${entry.action} ${entry.caller}` }),
  ]);
  return card('entries', 'Blocks and exemptions', null,
    blocks + exemptions === 0 ? empty('Nobody is blocked or exempt.') : table([`${plural(blocks, 'block')}, ${plural(exemptions, 'exemption')}`, ['', 'number']], rows),
    (next || options.after) && actions(
      hint('To find one, search for the caller.'),
      options.after && button('First', () => setOptions({ after: null }), { tone: 'small' }),
      next && button('Next', () => setOptions({ after: next }), { tone: 'small', label: 'Next blocks and exemptions' })));
}

export function render({ rules, heaviest, entries }, context) {
  const { status, options, time } = context;
  return [
    heading(null, 'Overview', null, actions(canWrite('ratelimitrules') && button('Add a rule', () => addRule(context)))),
    h('div.notices', null,
      !status.insight && banner('info', h('p', null, h('strong', null, 'Insight is off,'),
        " so these counts are this node's own. For all nodes, charts and callers' names, set ratelimit.insight.enabled to true.")),
      warningsOf(status)),
    trafficCard(rules, status.insight ? time : 'since this node started'),
    h('div.columns', null, h('div', null, rulesCard(rules, options)), h('div', null, callersCard(heaviest), entries && entriesCard(entries, options))),
  ];
}
