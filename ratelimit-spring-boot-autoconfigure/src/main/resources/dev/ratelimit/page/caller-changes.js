// Blocking, exempting, overriding, unlocking and forgetting a caller.
import { Mistake, read, write } from './api.js';
import { choice, differences, field, input, lengthField, lengthOf, openDialog, reasonField } from './dialog.js';
import { h } from './dom.js';
import { callerKind, callerName, caveats, hint } from './parts.js';
import { replayOfCaller } from './replay.js';
import { lasts, limit, plural, secondsOf } from './words.js';

const who = (caller) => [`the ${callerKind(caller)} `, h('strong', null, callerName(caller))];

/** A server's notes come last, since they may say that there was nothing to do. */
const done = (text) => ({ notes = [] }) => (notes.length > 0 ? notes.join(' ') : text);

/** These take a block, an exemption or an override that is in force. */
const basisOf = (present) => (present ? [present.limit, present.reason, present.expiresIn === 'never' || new Date(Date.now() + 1000 * secondsOf(present.expiresIn))] : []);
const lostWith = ({ expiresIn, reason }) => [expiresIn === 'never' ? 'It has no end of its own.' : `It would have held ${lasts(expiresIn)}.`, reason && [' Its reason was: ', h('bdi', null, reason)]];

export function blockOrExempt(action, caller) {
  const isBlock = action === 'block';
  openDialog({
    title: [isBlock ? 'Block ' : 'Exempt ', callerName(caller)],
    verb: isBlock ? 'Block' : 'Exempt',
    tone: isBlock ? 'primary.danger' : 'primary',
    fields: [reasonField(), lengthField('1h')],
    async preview({ expiresIn }) {
      const { changesNothing, notes } = await read('caller/entry', { caller, action, expiresIn });
      const effect = isBlock ? ['Every rule will refuse ', who(caller), ` ${lengthOf(expiresIn)}.`]
        : ['No limit will refuse ', who(caller), ` ${lengthOf(expiresIn)}. Their use is still counted and billed.`];
      const apply = (reason) => write('POST', 'ratelimitcallers', [], { caller, action, expiresIn: expiresIn || null, reason })
        .then(() => (isBlock ? 'The block is in force.' : 'The exemption is in force.'));
      const mayBeOwn = isBlock && caller.startsWith('ip=') && hint("If this is your own address, you keep this page, but you may not be able to log in again from there.");
      return { show: [!changesNothing && h('p', null, effect), caveats(notes), mayBeOwn], basis: notes, apply: !changesNothing && apply };
    },
  });
}

/** `others` are known entries of the same kind that cover the caller too. */
export function lift({ caller, action }, others = []) {
  const noun = action === 'block' ? 'block' : 'exemption';
  openDialog({
    title: `Lift the ${noun}`,
    verb: 'Lift',
    async preview() {
      const { present } = await read('caller/present-entry', { caller, action });
      if (!present) throw new Mistake(`The ${noun} has ended already.`);
      return {
        show: [h('p', null, `The ${noun} of `, who(caller), ' ends now.'), h('p', null, lostWith(present)),
          others.map((other) => h('p.caveat', null, `The ${noun} of `, who(other.caller), ' stays.')),
          others.length === 0 && hint(`Any other ${noun} that covers them, such as a range's, stays.`)],
        basis: basisOf(present),
        apply: () => write('DELETE', 'ratelimitcallers', [], { caller, action }).then(done(`The ${noun} is lifted.`)),
      };
    },
  });
}

/** `rules` are those that can count the caller, with their plan where that is known. */
export function override(caller, rules, { window, time, options }) {
  openDialog({
    title: ['Override a limit for ', callerName(caller)],
    verb: 'Override',
    fields: [
      field('Rule', choice('rule', rules.map(({ rule }) => [rule, rule]))),
      field('Their new limit', input('limit', { class: 'code', required: true }), 'For example 500/min, or 10/s, 5000/day, or unlimited. It replaces all their limits under the rule.'),
      lengthField('1d'), reasonField()],
    async preview({ rule, limit: typed, expiresIn }) {
      if (!typed.trim()) return { show: hint('Type a limit, and its effect shows here.') };
      const { plan = options.plan, planIs, override: own } = rules.find((each) => each.rule === rule);
      const { before, after, present, isPlanAssumed, notes, irreversible, replay } = await read('caller/override', { rule, caller, limit: typed, plan, window });
      const isAssumed = planIs ? planIs === 'unknown' && (!own || own.ignored) : isPlanAssumed;
      return {
        show: [differences([[rule, before && limit(before), limit(after)]]), hint('This holds for ', who(caller), ` ${lengthOf(expiresIn)}.`),
          present && h('p.caveat', null, `Their override of ${limit(present.limit)} ends for good. `, lostWith(present)),
          caveats([...(isAssumed ? ["Their plan is not known, so their present limit may not be the one shown."] : []), ...notes]), replayOfCaller(replay, time)],
        basis: basisOf(present),
        irreversible,
        apply: (reason) => write('POST', 'ratelimit', [rule], { caller, limit: typed, expiresIn: expiresIn || null, reason }).then(() => 'The override is in force.'),
      };
    },
  });
}

export function removeOverride(rule, caller) {
  openDialog({
    title: 'Remove the override',
    verb: 'Remove',
    async preview() {
      const { present, notes } = await read('caller/present-override', { rule, caller });
      if (!present) throw new Mistake('The override has ended already.');
      return {
        show: [h('p', null, `Under ${rule}, `, who(caller), present.ignored ? ` has an override of ${limit(present.limit)} that is ignored. Removing it changes no limit.`
          : ` will lose their own limit of ${limit(present.limit)}, and have their usual one again. That may refuse them at once.`), h('p', null, lostWith(present)), caveats(notes)],
        basis: basisOf(present),
        apply: () => write('DELETE', 'ratelimit', [rule, 'override'], { caller }).then(done('The override is removed.')),
      };
    },
  });
}

export function unlock({ rule, counts, moreCounts = 0, bill }, caller, verb, isBlocked) {
  const quotas = counts.flatMap((each) => each.quotas);
  const hasSlots = quotas.some(({ isConcurrent }) => isConcurrent);
  const isClosed = quotas.some(({ size }) => size === 0);
  const isWhole = !hasSlots && !isClosed && !bill;
  const keys = counts.filter((each) => each.caller).length + moreCounts;
  openDialog({
    title: [`${verb} `, callerName(caller)],
    verb,
    irreversible: 'What they have used so far is forgotten.',
    preview: () => ({
      show: [h('p', null, `Under ${rule}, `, who(caller), ` ${isWhole ? 'gets a whole quota again' : 'has their rate counts cleared'}${counts.some(({ bannedFor }) => bannedFor) ? ', and their ban ends' : ''}.`),
        keys > 0 && hint(`This covers all keys with this name. It is in use in ${plural(keys, 'key')} now.`),
        isBlocked && caveats(['They are also blocked, and stay so until the block ends or is lifted.']),
        hasSlots && caveats(['Their running calls keep their places under the concurrency limit, which may still refuse them.']),
        isClosed && caveats(['A limit of zero still refuses them.']),
        bill && hint('What is billed stays, and so does the use of their allowance.')],
      apply: () => write('DELETE', 'ratelimit', [rule, 'usage'], { caller }).then(() => (isWhole ? `Their quota under ${rule} is whole again.` : `Their rate counts under ${rule} are cleared.`)),
    }),
  });
}

/** `wider` are the blocks and exemptions that cover the caller under another name, such as a range's. */
export function forget(caller, wider) {
  openDialog({
    title: ['Forget ', callerName(caller)],
    verb: 'Forget',
    tone: 'primary.danger',
    fields: reasonField(),
    irreversible: 'Nothing that is erased can be brought back.',
    async preview() {
      const { billedRules, entries } = await read('caller/forget', { caller });
      return {
        show: [h('p', null, 'This erases ', who(caller), ' under all rules:'), h('ul', null,
          h('li', null, 'Their counts and bans are cleared.'),
          h('li', null, 'Their own blocks, exemptions and overrides are removed.'),
          entries.map((entry) => h('li', null, entry.action === 'block' ? 'They are blocked now, and that ends. ' : 'They are exempt now, and that ends. ', lostWith(entry))),
          wider.map((entry) => h('li', null, `The ${entry.action === 'block' ? 'block' : 'exemption'} of `, who(entry.caller), ' stays, and still covers them.')),
          /^(user|login-name)=/.test(caller) && h('li', null, 'This covers the user and the login name alike, so a block of either ends.'),
          h('li', null, 'Their name leaves past traffic and the history of changes.'),
          billedRules.length > 0 && h('li', null, `Any statements under ${billedRules.join(' and ')} are erased, so download those first.`))],
        basis: entries.flatMap(basisOf),
        apply: (reason) => write('POST', 'ratelimitcallers', [], { caller, action: 'forget', reason }).then(({ notes }) => ['They are forgotten.', ...notes].join(' ')),
      };
    },
  });
}
