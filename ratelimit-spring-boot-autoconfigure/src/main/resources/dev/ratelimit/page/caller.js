// One caller under all rules: what holds them back now, their quotas, their past refusals and their bills.
import { hrefOf, setOptions } from './address.js';
import { canWrite, read } from './api.js';
import { billCard } from './bill.js';
import { blockOrExempt, forget, lift, override, removeOverride, unlock } from './caller-changes.js';
import { meter } from './chart.js';
import { h } from './dom.js';
import { actions, badge, banner, button, callerKind, callerLink, callerName, card, empty, heading, hint, lines, modeBadge, refusals, ruleLink, select, table } from './parts.js';
import { capital, count, countedBy, duration, lasts, limit, message, moment, plural, reason, span } from './words.js';

const UNUSED_SHOWN = 12;

/** Support is mostly asked about what happened hours ago. */
export const DEFAULT_WINDOW = '24h';

export const load = ({ name, options, window }) => read('caller/search', { caller: name, window, plan: options.plan });

function entryBanner(entry, { caller, entries }, isOutranked) {
  const isBlock = entry.action === 'block';
  return banner(isBlock ? 'bad' : 'good',
    h('p', null, h('strong', null, isBlock ? 'Blocked' : 'Exempt'), entry.caller !== caller && [' as part of ', callerLink(entry.caller)], ` ${lasts(entry.expiresIn)}.`,
      entry.reason && [' Reason: ', h('bdi', null, entry.reason), '.'], isOutranked && ' The block wins while it lasts.'),
    canWrite('ratelimitcallers') && button('Lift', () => lift(entry, entries.filter((other) => other !== entry && other.action === entry.action)), { tone: 'small', label: `Lift: ${entry.action} ${entry.caller}` }));
}

function quota({ limit: text, inUse, isConcurrent, size, left, wholeAt }, now) {
  const whole = isConcurrent ? inUse && 'A place is freed when one of their running calls ends.' : wholeAt && `${size == null ? 'Empty' : 'Whole again'} in ${span((Date.parse(wholeAt) - Date.parse(now)) / 1000)}`;
  const state = size === 0 ? 'refuses every call' : !inUse ? 'unused' : size == null ? 'calls are queued' : `${count(left)} of ${count(size)} left`;
  return h('div.quota', null, h('div.quota-head', null, h('strong', null, limit(text)), ' ', h('span', null, state)),
    inUse && size > 0 && meter([[left === 0 ? 'refused' : 'allowed', size - left]], size), whole && hint(whole));
}

function planOf({ plan, planIs, override: own, bill, needsName }) {
  if (own?.ignored) return [badge('Override ignored', 'bad'), ` They don't get its ${limit(own.limit)}. ${message(own.ignored)}`];
  if (own) return [badge('Own limit', 'info'), ` ${lasts(own.expiresIn)}`, own.reason && [' · ', h('bdi', null, own.reason)], own.note && ` · ${own.note}`];
  if (needsName) return h('span.assumed', null, 'Their own limits or bill may not show here. Search for them by name.');
  if (bill) return bill.inForce.plan ? `Plan ${bill.inForce.plan}, as last seen` : bill.inForce.goesByPlan && h('span.assumed', null, 'No plan, as last seen');
  const name = plan ? `Plan ${plan}` : 'No plan of this rule';
  return { seen: `${name}, as last seen`, chosen: `${name}, as you chose`, unknown: h('span.assumed', null, `Plan not known: ${plan ? `plan ${plan}` : "the rule's own limit"} is assumed`) }[planIs];
}

function stateOf({ counts, cost, mode, isPartial, needsName, limitsGuesses }, isBlocked, isExempt) {
  const ban = counts.find(({ bannedFor }) => bannedFor);
  if (isBlocked) return badge('Blocked', 'bad');
  if (isPartial) return badge('Not known');
  if (!counts.some(({ refused }) => refused)) {
    return counts.length > 0 && !needsName && (counts.some(({ refusesCostly }) => refusesCostly) ? badge(`No room for a call that costs ${count(cost)}`, 'warn') : badge('Has room', 'good'));
  }
  const text = ban ? `Banned for ${duration(ban.bannedFor)}` : 'At the limit';
  if (mode !== 'enforce') return badge('At the limit, but served', 'warn');
  return isExempt && !limitsGuesses ? badge('At the limit, but exempt', 'warn') : badge(text, 'bad');
}

/** A running call keeps its place under a concurrency limit, and a limit of zero has no count to clear. */
const canBeReset = ({ inUse, isConcurrent, size }) => inUse && !isConcurrent && size !== 0;
const staysFull = ({ isConcurrent, size, left }) => size === 0 || (isConcurrent && left === 0);

function ruleRow(each, { caller, entries }, { status }) {
  const has = (action) => entries.some((entry) => entry.action === action);
  const isUsed = each.counts.some(({ bannedFor, quotas }) => bannedFor || quotas.some(canBeReset));
  const verb = each.counts.some(({ refused, bannedFor, quotas }) => bannedFor || (refused && !quotas.some(staysFull))) ? 'Unlock' : 'Reset';
  const quotas = each.counts.flatMap(({ caller: whole, quotas: own }) => [whole && h('div', null, callerLink(whole)), ...own.map((one) => quota(one, status.now))]).filter(Boolean);
  return h('div.standing', null,
    h('div', null, lines([ruleLink(each.rule), modeBadge(each.mode), stateOf(each, has('block'), has('exempt'))], planOf(each))),
    h('div', null, each.bill && h('p', null, h('strong', null, limit(each.override && !each.override.ignored ? each.override.limit : each.bill.inForce.limit)), each.bill.inForce.goesByPlan ? ' applies, unless their next call gives another plan.' : ' is in force.', ' Their use is in the bill.'),
      quotas.length > 0 ? quotas : !each.bill && hint(each.isPartial ? 'The store gave no answer.'
        : each.isShared ? 'They share this limit with others, so it can refuse them while it is busy.' : 'No quota of their own is in use.'),
      each.counts.length > 0 && hint(`Checked for a call that costs ${plural(each.cost, 'unit')}.`),
      each.moreCounts > 0 && hint(`And ${count(each.moreCounts)} more with this name.`)),
    actions(canWrite('ratelimit') && [
      each.override && button('Remove override', () => removeOverride(each.rule, caller), { tone: 'small', label: `Remove the override under ${each.rule}` }),
      isUsed && button(verb, () => unlock(each, caller, verb, has('block')), { tone: 'small', label: `${verb} under ${each.rule}` }),
    ]));
}

function quotasCard(found, { plans, lacksStore }, context) {
  const { rules, unused } = found;
  const isAssumed = context.options.plan || !context.status.insight || rules.some(({ planIs }) => planIs === 'unknown');
  const choices = [['', 'Plan as last seen'], ...plans.map((plan) => [plan, `Assume plan ${plan}`])];
  return card(null, 'Quotas now', isAssumed && plans.length > 0 && select('Plan to assume', choices, context.options.plan ?? '', (plan) => setOptions({ plan })),
    rules.length > 0 ? rules.map((each) => ruleRow(each, found, context)) : empty(lacksStore ? 'They are not known while the store is unavailable.' : 'No quota was found in use.'),
    unused.length > 0 && !lacksStore && hint('Nothing is in use under ', unused.slice(0, UNUSED_SHOWN).map((name, at) => [at > 0 && ', ', ruleLink(name)]),
      unused.length > UNUSED_SHOWN && ` and ${plural(unused.length - UNUSED_SHOWN, 'more rule')}`, '.'));
}

function refusalsCard({ rules, blocked }, { status, time }) {
  const rows = [...blocked, ...rules.flatMap(({ rule, refusals: own }) => own.map((each) => ({ rule, ...each })))]
    .sort((one, other) => other.last.localeCompare(one.last))
    .map((each) => [lines(reason(each.reason), [each.rule ? [ruleLink(each.rule), ', last'] : 'Last', ` on ${moment(each.last)}`]), refusals(each.count)]);
  return card(null, status.insight ? `Refusals ${time}` : 'Refusals', null, rows.length > 0 ? table(['Why', ['Times', 'number']], rows)
    : empty(status.insight ? 'None were found under this name.' : 'Past refusals are known only with ratelimit.insight.enabled set to true.'),
  status.insight && status.instances > 1 && hint("Other nodes' refusals can take 10 seconds to show."));
}

function callerSection(found, answer, context) {
  const { caller, entries, rules, unused } = found;
  const isBlocked = entries.some(({ action }) => action === 'block');
  const toOverride = [...rules.filter((each) => each.limit), ...unused.map((rule) => ({ rule }))];
  const bills = rules.filter(({ bill }) => bill);
  const isRange = /^ip=[^&]*\//.test(caller) && rules.length === 0;
  return h('div.caller', null,
    heading(`${capital(callerKind(caller))}${bills.length > 0 ? ', a billed customer' : ''}`, callerName(caller), null, actions(
      canWrite('ratelimit') && !isRange && toOverride.length > 0 && button('Override a limit', () => override(caller, toOverride, context)),
      canWrite('ratelimitcallers') && [
        button('Exempt', () => blockOrExempt('exempt', caller)),
        button('Block', () => blockOrExempt('block', caller), { tone: 'danger' }),
        !caller.startsWith('digest=') && !isRange && button('Forget', () => forget(caller, entries.filter((entry) => entry.caller !== caller)), { tone: 'danger' }),
      ])),
    h('div.notices', null, entries.map((entry) => entryBanner(entry, found, isBlocked && entry.action === 'exempt'))),
    bills.map(({ rule, bill }) => billCard(rule, bill, context)),
    isRange ? found.blocked.length > 0 && refusalsCard(found, context) : h('div.columns', null, h('div', null, quotasCard(found, answer, context)), h('div', null, refusalsCard(found, context))));
}

function notSearchedCard({ callers, others, otherKeys, blocked }, { status }) {
  return card('not-searched', 'What this leaves out', null,
    h('p', null, 'Each rule knows a caller only by the key that it counts by. If they also go by a user name, an address or an organisation, search for each. Under most keys, Alice and alice are two callers.'),
    otherKeys.length > 0 && h('p', null, `These rules have refused requests${status.insight ? ' in this time' : ''}, under keys that can't be tied to this name: `,
      otherKeys.map(({ rule, key }, at) => [at > 0 && ', ', ruleLink(rule), ` (${countedBy(key)})`]), '.'),
    blocked > 0 && h('p', null, `Blocks have refused ${plural(blocked, 'request')} in this time. A block of an address can refuse before the login is known, so search for their address too.`),
    h('p', null, "A request that was refused because it lacked a rule's key, such as a customer, can't be found by name."),
    others.length > 0 && h('p', null, `To act on this name ${callers.length > 0 ? 'in another sense' : 'all the same'}, open it as: `,
      others.map((caller, at) => [at > 0 && ', ', h('a', { href: hrefOf('caller', caller) }, callerKind(caller))]), '.'),
    hint("A search is sent in a URL, which may be logged. So don't type an API key: click its hidden name among a rule's top callers."));
}

export function render(answer, context) {
  return [
    h('div.notices', null, answer.notes.length > 0 && banner('warn', answer.notes.join(' '))),
    answer.callers.length === 0 && heading(answer.lacksStore ? 'Without the store, nothing is known of' : 'Nothing was found for', h('bdi', null, context.name), !answer.lacksStore && `The rules that were searched know of no quota in use, no block and no bill${context.status.insight ? `, and of no traffic ${context.time}` : ''}.`),
    answer.callers.map((found) => callerSection(found, answer, context)),
    notSearchedCard(answer, context),
  ];
}
