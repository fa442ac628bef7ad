// One rule: its traffic and top callers, its settings as they are in force, its overrides and its versions.
import { setOptions } from './address.js';
import { canWrite, read } from './api.js';
import { removeOverride } from './caller-changes.js';
import { meter, trafficChart } from './chart.js';
import { h } from './dom.js';
import { actions, badge, banner, button, callerLink, card, caveats, empty, figure, figures, heading, hint, lines, modeBadge, refusals, select, table, yaml } from './parts.js';
import { canEdit, canRestore, editRule, restoreRule } from './rule-changes.js';
import { inOrder, labelOf, textOf } from './settings.js';
import { capital, count, countedBy, duration, lasts, limit, message, moment, percent, plural } from './words.js';

const ORDERS = [['requests', 'By requests'], ['refused', 'By refusals'], ['units', 'By units'], ['used', 'By share of quota']];
const MODES = {
  shadow: ['This rule is in shadow.', 'It counts, and refuses nobody. Blocks still apply on its routes.'],
  disabled: ['This rule is off.', 'It counts nothing, and refuses nobody.'],
};

export async function load({ name, options, window, status }) {
  const rule = await read('rule/settings', { rule: name });
  return { rule, traffic: rule.exists && status.insight && await read('rule/traffic', { rule: name, window, by: options.by }) };
}

function trafficCard(rule, { allowed, refused, units, hasShadow, series, step, notes, suggestion, reason }, time) {
  return card('traffic', `Traffic ${time}`, null,
    figures(
      figure(rule.countsFailedLogins ? 'Failed logins' : 'Allowed', count(allowed)),
      figure(hasShadow ? 'Refused, or over the limit in shadow' : 'Refused', count(refused), refused > 0 && percent(refused / (allowed + refused)), refused > 0 ? 'refused' : ''),
      units !== allowed && figure('Units charged', count(units))),
    caveats(notes),
    allowed + refused > 0 ? trafficChart(series, step) : empty(`This rule has counted ${rule.countsFailedLogins ? 'no failed login' : 'nothing'} in this time.`),
    suggestion && hint(h('strong', null, `A limit to consider is ${suggestion}. `), reason));
}

function callersCard({ callers }, by = 'requests') {
  const size = (each) => ({ requests: each.allowed + each.refused, refused: each.refused, units: each.units, used: each.used }[by]);
  const bar = (each) => (by === 'requests' ? [['allowed', each.allowed], ['refused', each.refused]] : [[by === 'refused' ? 'refused' : 'allowed', size(each)]]);
  const most = by === 'used' ? 1 : Math.max(...callers.map(size));
  const error = Math.max(0, ...callers.map((each) => each.error));
  const extra = { units: [['Units', 'number']], used: [['Quota used', 'number']] }[by] ?? [];
  const rows = callers.map((each) => [callerLink(each.caller), meter(bar(each), most), count(each.allowed), refusals(each.refused), by === 'used' ? percent(each.used) : count(each.units)]);
  return card('callers', 'Top callers', select('Order of the callers', ORDERS, by, (chosen) => setOptions({ by: chosen })),
    rows.length > 0 ? table(['Caller', ['', 'minor'], ['Allowed', 'number'], ['Refused', 'number'], ...extra], rows) : empty('There is nobody to show for this time.'),
    error > 0 && caveats([`There are many callers, so a count may be too low. The one that they are ordered by lacks at most ${count(error)}.`]));
}

function settingsCard(rule) {
  const rows = inOrder(Object.keys(rule.settings)).map((name) => {
    const { from, version, expiresIn } = rule.origins[name];
    return [h('dt', null, labelOf(name)), h('dd', null, h('span.code', null, textOf(name, rule.settings[name])),
      from === 'change' && badge(`Version ${version}${expiresIn === 'never' ? '' : `, ends in ${duration(expiresIn)}`}`, 'info'))];
  });
  return card('settings', 'Settings in force', null, h('dl.settings', null, rows),
    !rule.ofAnnotation && hint("A setting that is not listed has the application's default."),
    rule.ofAnnotation && hint('This rule belongs to a @RateLimited annotation, so it has no YAML. To keep a change, edit the annotation.'),
    rule.yaml && h('details', null, h('summary', null, 'As YAML'), yaml(rule.yaml)));
}

function overridesCard({ rule, overrides, overrideCount }) {
  const rows = overrides.map((each) => [
    lines([callerLink(each.caller), each.ignored && badge('Ignored', 'bad')], [
      each.ignored ? `They don't get its ${limit(each.limit)}. ${message(each.ignored)}` : `${limit(each.limit)} ${lasts(each.expiresIn)}`,
      each.reason && [' · ', h('bdi', null, each.reason)], each.note && ` · ${each.note}`]),
    canWrite('ratelimit') && button('Remove', () => removeOverride(rule, each.caller), { tone: 'small', label: `Remove the override of ${each.caller}` }),
  ]);
  return card('overrides', 'Callers with their own limit', null, table([plural(overrideCount, 'override'), ['', 'number']], rows),
    overrideCount > rows.length && hint(`These are ${rows.length} of them. To find another, search for the caller.`));
}

function versionsCard(rule, context) {
  const goBack = (version) => canRestore(rule, version)
    && button('Go back', () => restoreRule(rule, version, context), { tone: 'small', label: `Go back to ${version === 0 ? 'the configuration' : `version ${version}`}` });
  const rows = (rule.history ?? []).map(({ version, author, at, reason, settings, lifetimes }) => [
    [h('div', null, h('strong', null, `Version ${version}`), reason && [' · ', h('bdi', null, reason)]),
      h('div.code', null, Object.entries(settings).map(([name, value]) => `${labelOf(name)}: ${textOf(name, value) || 'not set'}${lifetimes[name] ? `, for ${duration(lifetimes[name])}` : ''}`).join('\n') || (rule.configured || rule.ofAnnotation ? 'Back to what was deployed' : 'The rule was removed')),
      hint(h('bdi', null, author), `, ${moment(at)}`)],
    version === rule.version ? badge('Latest', 'info') : goBack(version),
  ]);
  const first = [h('strong', null, rule.configured || rule.ofAnnotation ? 'As deployed' : 'Before the rule was added'), rule.changed || rule.problem ? goBack(0) : badge('In force', 'good')];
  return card('versions', 'Versions', null,
    rule.version === 0 && !rule.changed ? empty('The rule runs as it was deployed.') : table(['Latest first', ['', 'number']], [...rows, first]),
    !rule.history && hint('To see the versions, expose the endpoint ratelimitrules.'));
}

export function render({ rule, traffic }, context) {
  const mode = MODES[rule.mode];
  return [
    heading('Rule', [rule.rule, modeBadge(rule.mode), rule.changed && badge('Changed', 'info'), rule.billed && badge('Billed')],
      rule.exists && capital(`${limit(rule.limit)} ${countedBy(rule.key)}${rule.limit.join().includes('/') ? `, as a ${rule.algorithm.replace('-', ' ')}` : ''}`),
      actions(rule.exists && button(canEdit() ? 'Edit' : 'Try a change', () => editRule(rule, context), { tone: 'primary' }))),
    h('div.notices', null, rule.problem && banner('bad', rule.problem), mode && banner('warn', h('p', null, h('strong', null, mode[0]), ' ', mode[1])), caveats(rule.notes)),
    traffic ? trafficCard(rule, traffic, context.time)
      : rule.exists && banner('info', "Insight is off. To see this rule's traffic and top callers, set ratelimit.insight.enabled to true."),
    h('div.columns', null,
      h('div', null, traffic ? callersCard(traffic, context.options.by) : rule.exists && settingsCard(rule)),
      h('div', null, traffic && settingsCard(rule), rule.overrideCount > 0 && overridesCard(rule), versionsCard(rule, context))),
  ];
}
