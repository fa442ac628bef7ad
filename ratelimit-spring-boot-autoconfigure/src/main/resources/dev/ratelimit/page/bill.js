// A customer's bill under one rule: the running period, its use by day, their credit and their statements.
import { canWrite, readCsv } from './api.js';
import { correctCharge, grantCredit, revokeGrant } from './bill-changes.js';
import { chart, meter } from './chart.js';
import { announce } from './dialog.js';
import { h } from './dom.js';
import { actions, badge, button, card, caveats, empty, figure, figures, hint, lines, ruleLink, table } from './parts.js';
import { assumedPlan, count, day, moment, plural } from './words.js';

const DAY_MILLIS = 86_400_000;
const MAX_DAYS = 400;

const isUnlimited = (allowance) => allowance > Number.MAX_SAFE_INTEGER;
const allowanceOf = ({ allowance }) => (isUnlimited(allowance) ? 'unlimited' : count(allowance));
const fromAllowance = ({ used, creditUsed, overage, excess }) => used - creditUsed - overage - excess;

/** Days are those of the application's zone. */
function useByDay({ start, end, days }, zone) {
  const dayOf = (millis) => Date.parse(new Date(millis).toLocaleDateString('sv', { timeZone: zone }));
  const first = dayOf(Date.parse(start));
  const length = Math.min(MAX_DAYS, (dayOf(Date.parse(end) - 1) - first) / DAY_MILLIS + 1);
  return chart(Array.from({ length }, (_, at) => {
    const date = new Date(first + at * DAY_MILLIS);
    const units = days[date.toISOString().slice(0, 10)] ?? 0;
    return { parts: [['allowed', units]], label: at % (7 * Math.ceil(length / 35)) === 0 && date.toLocaleDateString([], { month: 'short', day: 'numeric', timeZone: 'UTC' }), title: `${day(date, 'UTC')}: ${plural(units, 'unit')}` };
  }), 'Units used on each day');
}

function runningPeriod(running, inForce) {
  const { used, creditUsed, creditLeft, overage, excess, reserved, adjusted } = running;
  const size = isUnlimited(inForce.allowance) ? 0 : Math.max(inForce.allowance, fromAllowance(running)) + creditUsed + creditLeft + overage + excess;
  return [
    figures(
      figure('Used', count(used), adjusted !== 0 && `with corrections of ${adjusted > 0 ? '+' : ''}${count(adjusted)}`),
      figure('From the allowance', count(fromAllowance(running)), `of ${allowanceOf(inForce)}`, 'key.allowed'),
      figure('From credit', count(creditUsed), `${count(creditLeft)} left`, 'key.credit'),
      figure('Overage', count(overage), null, 'key.overage'),
      excess > 0 && figure('Served beyond the cap', count(excess)),
      reserved > 0 && figure('Reserved by running calls', count(reserved))),
    size > 0 && meter([['allowed', fromAllowance(running)], ['credit', creditUsed], ['overage', overage], ['refused', excess]], size),
    caveats(assumedPlan(inForce)),
    used > 0 && running.allowance !== inForce.allowance && h('p.caveat', null,
      `Their allowance is now ${inForce.goesByPlan ? 'taken to be ' : ''}${allowanceOf(inForce)}. The statement has ${allowanceOf(running)}, under which they were last served.`),
    fromAllowance(running) > inForce.allowance && hint('They had a larger allowance earlier in this period, and what they used of it stays covered.'),
  ];
}

function grantsOf(rule, bill) {
  const rows = bill.grants.map((grant) => [
    lines(h('bdi', null, grant.id), grant.expiresAt ? `Expires on ${moment(grant.expiresAt)}` : 'Never expires'),
    `${count(grant.left)} of ${count(grant.units)}`,
    canWrite('ratelimit') && button('Revoke', () => revokeGrant(rule, bill.customer, grant.id), { tone: 'small', label: `Revoke ${grant.id}` }),
  ]);
  return rows.length > 0 ? table(['Grant', ['Left', 'number'], ['', 'number']], rows) : empty('They have no credit to spend.');
}

function statementsOf({ statements, running }, zone) {
  const rows = [...statements].reverse().map((each) => [
    lines([`${day(each.start, zone)} to ${day(Date.parse(each.end) - 1, zone)}`, each.final ? badge('Final') : badge(each.id === running.id ? 'Running' : 'Not final yet', 'info')], each.plan && `Plan ${each.plan}`),
    allowanceOf(each), count(each.used), count(each.creditUsed), count(each.overage), count(each.excess),
  ]);
  return rows.length === 0 ? empty('They have used nothing in the periods that are kept.')
    : table(['Period', ['Allowance', 'number.minor'], ['Used', 'number'], ['From credit', 'number.minor'], ['Overage', 'number'], ['Beyond the cap', 'number.minor']], rows);
}

/** A plain link would get JSON, since the endpoint goes by the Accept header. */
async function downloadStatements(rule, customer) {
  try {
    const href = URL.createObjectURL(await readCsv('ratelimit', [rule, 'statements'], { customer }));
    h('a', { href, download: `statements-${rule}.csv` }).click();
    URL.revokeObjectURL(href);
  } catch (failure) {
    announce(`The statements were not downloaded. ${failure.message}`);
  }
}

export function billCard(rule, bill, { status }) {
  const { customer, running, inForce, statements } = bill;
  const withDays = statements.find(({ id }) => id === running.id);
  const isNew = statements.length === 0 && !inForce.plan;
  return card(null, ['Bill under ', ruleLink(rule), inForce.plan && badge(`Plan ${inForce.plan}`, 'info')],
    canWrite('ratelimit') && actions(button('Grant credit', () => grantCredit(rule, customer, status.zone)), button('Correct a charge', () => correctCharge(rule, customer))),
    hint(`The running period is from ${moment(running.start)} to ${moment(running.end)}.`),
    isNew && h('p.caveat', null, "Their plan is known only from their calls. Until the first one, no plan is assumed."),
    runningPeriod(running, inForce),
    h('div.columns.inner', null,
      h('div', null, h('h3', null, `Use by day, in ${status.zone}`), withDays ? useByDay(withDays, status.zone) : empty('They have used nothing in this period.')),
      h('div', null, h('h3', null, 'Credit'), grantsOf(rule, bill))),
    h('div.card-head', null, h('h3', null, 'Statements'),
      statements.length > 0 && button('Download as CSV', () => downloadStatements(rule, customer), { tone: 'small' })),
    statementsOf(bill, status.zone));
}
