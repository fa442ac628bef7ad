// Editing a rule, adding one, and going back to a version.
import { hrefOf } from './address.js';
import { canWrite, Mistake, read, write } from './api.js';
import { choice, differences, field, input, lengthField, openDialog, reasonField } from './dialog.js';
import { h } from './dom.js';
import { banner, button, caveats, hint, yaml } from './parts.js';
import { replayOfRule } from './replay.js';
import { FIXED, inOrder, labelOf, LABELS, ONE_ON_A_LINE, textOf } from './settings.js';
import { duration } from './words.js';

const MODES = [['enforce', 'For real'], ['shadow', 'In shadow: count, but refuse nobody'], ['disabled', 'Off']];
const EXAMPLES = { limit: '100/min', match: 'GET /api/**', key: 'user | ip' };
const FIELD = 'setting:';
const MAX_QUERY_CHARS = 1000;

/** Where only the endpoint ratelimit takes changes, these two settings can still be overridden. */
const areOverrides = (names) => canWrite('ratelimit') && names.every((name) => ['limit', 'mode'].includes(name));

export const canEdit = () => canWrite('ratelimitrules') || canWrite('ratelimit');
export const canRestore = ({ origins }, version) => canWrite('ratelimitrules')
  || (version === 0 && areOverrides(Object.keys(origins).filter((name) => origins[name].from === 'change')));

function settingField(name, value) {
  const text = textOf(name, value);
  const attributes = { name: FIELD + name, placeholder: value === undefined && EXAMPLES[name], class: 'code' };
  return field(labelOf(name), ONE_ON_A_LINE.includes(name)
    ? h('textarea', { ...attributes, rows: text.split('\n').length, spellcheck: 'false' }, text) : input(attributes.name, { ...attributes, value: text }));
}

function settingAdder() {
  const name = input(null, { list: 'setting-names', placeholder: 'ban, or plans.team', 'aria-label': 'Another setting', class: 'code', onkeydown: onEnter });
  const adder = h('div.adder', null, name, h('datalist', { id: 'setting-names' }, [...Object.keys(LABELS), 'plans.', 'costs.', 'weights.'].map((value) => h('option', { value }))), button('Add setting', add));
  function add() {
    const typed = name.value.trim();
    if (!typed) return;
    const find = () => name.form.elements[typed === 'mode' ? typed : FIELD + typed];
    if (!find()) adder.before(settingField(typed));
    name.value = '';
    find().focus();
  }
  function onEnter(event) {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    add();
  }
  return adder;
}

/** Only what the operator has touched is sent, so the rest stays as it is, whatever has happened to it meanwhile. */
function touched(values, { settings, mode }) {
  const changed = Object.entries(values).filter(([name]) => name.startsWith(FIELD))
    .map(([name, text]) => [name.slice(FIELD.length), text.replaceAll('\r', '').trim()])
    .filter(([name, text]) => text !== textOf(name, settings[name]))
    .map(([name, text]) => [name, ONE_ON_A_LINE.includes(name) && text ? text.split(/\s*\n\s*/) : text]);
  return Object.fromEntries(values.mode === mode ? changed : [...changed, ['mode', values.mode]]);
}

/** An exemption may hold a secret, which must stay out of a URL. */
async function dryRun(rule, change, window) {
  const settings = change.settings && JSON.stringify(change.settings);
  if (!change.settings || !(change.settings.exempt || settings.length > MAX_QUERY_CHARS)) {
    const isOverride = change.settings && !canWrite('ratelimitrules') && areOverrides(Object.keys(change.settings));
    return read('rule/preview', { rule, ...change, settings, window, action: isOverride ? 'override' : null });
  }
  if (!canWrite('ratelimitrules')) throw new Mistake('Trying this needs write access to the endpoint ratelimitrules.');
  return { ...await write('POST', 'ratelimitrules', [rule], { ...change, dryRun: true }), replay: { unknown: "Past traffic can't tell for this change." } };
}

const valueOf = (name, settings) => textOf(name, settings[name] ?? (name === 'mode' ? 'enforce' : ''));

/** What becomes of the rule by itself, when some of its settings end. */
function laterStep({ in: time, endsRule, before, after }) {
  if (endsRule) return banner('warn', `The whole rule ends in ${duration(time)}, and then refuses nobody. To keep it, put its YAML into your configuration.`);
  return [h('h3', null, `Then, in ${duration(time)}`), differences(inOrder(new Set([...Object.keys(before), ...Object.keys(after)]))
    .map((name) => [labelOf(name), valueOf(name, before) || 'not set', valueOf(name, after) || 'not set']))];
}

async function preview(rule, change, { window, time, status }) {
  const after = await dryRun(rule, change, window);
  const before = await read('rule/settings', { rule }).catch((failure) => (failure instanceof Mistake ? { settings: {} } : Promise.reject(failure)));
  const text = (name, { settings }) => valueOf(name, settings);
  const rows = inOrder(new Set([...Object.keys(after.settings), ...Object.keys(before.settings)]))
    .filter((name) => text(name, before) !== text(name, after) || (name === 'exempt' && change.settings?.exempt))
    .map((name) => [labelOf(name), before.exists && (text(name, before) || 'not set'), text(name, after) || 'not set']);
  const stopsRefusing = before.mode === 'enforce' && text('mode', after) !== 'enforce';
  const length = after.expiresIn === 'never' ? 'until it is taken back' : `for ${duration(after.expiresIn)}`;
  const isRemoved = before.exists && !before.ofAnnotation && Object.keys(after.settings).length === 0;
  return {
    version: after.version,
    existed: before.exists,
    isRemoved,
    irreversible: after.irreversible,
    show: [
      isRemoved && banner('warn', 'The rule is not in the configuration, so this removes it. It will refuse nobody.'),
      rows.length > 0 ? differences(rows) : hint('No setting gets another value.'),
      change.settings && hint(`This holds on ${status.store === 'memory' ? 'this node, while it runs,' : 'all nodes'} ${length}.`),
      stopsRefusing && banner('warn', 'The rule will stop refusing anyone, also under its present limit.'),
      caveats(after.notes),
      after.later.map(laterStep),
      !isRemoved && text('mode', after) !== 'disabled' && replayOfRule(after.replay, time),
      after.yaml && [h('h3', null, 'The rule as YAML'), yaml(after.yaml), after.later.length > 0 && hint('YAML has no end, so in your configuration all of these settings would stay.')],
    ],
  };
}

async function previewOfFields(name, values, rule, context) {
  const settings = touched(values, rule);
  if (Object.keys(settings).length === 0) return { show: hint('Change a setting, and its effect shows here.') };
  const change = { settings, expiresIn: values.expiresIn || null };
  const { show, version, existed, irreversible } = await preview(name, change, context);
  if (canWrite('ratelimitrules')) return { show, existed, irreversible, send: (reason) => write('POST', 'ratelimitrules', [name], { ...change, version, reason }) };
  if (areOverrides(Object.keys(settings))) return { show, irreversible, basis: [version], send: (reason) => write('POST', 'ratelimit', [name], { ...settings, expiresIn: change.expiresIn, reason }) };
  return { show: [banner('info', "You can't apply this here, since the endpoint ratelimitrules takes no changes."), show] };
}

export function editRule(rule, context) {
  const names = inOrder(Object.keys(rule.settings)).filter((name) => name !== 'mode' && !FIXED.includes(name));
  openDialog({
    title: `${canEdit() ? 'Edit' : 'Try a change of'} ${rule.rule}`,
    verb: canEdit() && 'Apply',
    isWide: true,
    fields: [names.map((name) => settingField(name, rule.settings[name])), !rule.ofAnnotation && settingAdder(),
      field('Runs', choice('mode', MODES, rule.mode)), canEdit() && [lengthField(''), reasonField()]],
    async preview(values) {
      const { show, basis, irreversible, send } = await previewOfFields(rule.rule, values, rule, context);
      return { show, basis, irreversible, apply: send && ((reason) => send(reason).then(() => `The rule ${rule.rule} is changed.`)) };
    },
  });
}

export function addRule(context) {
  openDialog({
    title: 'Add a rule',
    verb: 'Add the rule',
    isWide: true,
    fields: [field('Name', input('name', { required: true, placeholder: 'search-flood' })), Object.keys(EXAMPLES).map((name) => settingField(name)), settingAdder(),
      field('Runs', choice('mode', MODES, 'shadow')), lengthField(''), reasonField()],
    async preview(values) {
      const name = values.name.trim();
      if (!name || !values[`${FIELD}limit`].trim()) return { show: hint('Give the rule a name and a limit.') };
      const { show, send, existed } = await previewOfFields(name, values, { settings: {}, mode: 'enforce' }, context);
      if (existed) return { show: banner('warn', 'There is a rule of this name already. Edit that one, or choose another name.') };
      async function apply(reason) {
        await send(reason);
        history.pushState(null, '', hrefOf('rule', name));
        return `The rule ${name} is added.`;
      }
      return { show, apply };
    },
  });
}

export function restoreRule({ rule }, restore, context) {
  const target = restore === 0 ? 'what was deployed' : `version ${restore}`;
  openDialog({
    title: `Take ${rule} back to ${target}`,
    verb: 'Go back',
    fields: canWrite('ratelimitrules') && reasonField(),
    async preview() {
      const { show, version, irreversible, isRemoved } = await preview(rule, { restore }, context);
      const send = (reason) => (canWrite('ratelimitrules')
        ? write('POST', 'ratelimitrules', [rule], { restore, version, reason }) : write('DELETE', 'ratelimit', [rule, 'override'], {}));
      return { show, irreversible, basis: !canWrite('ratelimitrules') && [version], apply: (reason) => send(reason).then(() => `The rule ${rule} is ${isRemoved ? 'removed' : `back to ${target}`}.`) };
    },
  });
}
