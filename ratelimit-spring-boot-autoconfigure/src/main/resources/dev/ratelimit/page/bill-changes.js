// Granting and revoking credit, and correcting a charge.
import { Mistake, read, write } from './api.js';
import { choice, differences, field, input, openDialog, reasonField } from './dialog.js';
import { h } from './dom.js';
import { caveats, hint } from './parts.js';
import { assumedPlan, count, day, limit, moment, plural } from './words.js';

const name = (customer) => h('bdi', null, customer);
const unitsField = () => field('Units', input('units', { type: 'number', min: 1, step: 1, required: true }));
const NO_UNITS = { show: hint('Type a whole number of units, and its effect shows here.') };
const FIGURES = [['used', 'Used in this period'], ['creditUsed', 'From credit'], ['creditLeft', 'Credit left'], ['overage', 'Overage'], ['excess', 'Served beyond the cap']];

/** An id is made once for each dialog, so that sending it again after a failure can't book it twice. */
const newId = (kind) => `${kind}-${[...crypto.getRandomValues(new Uint8Array(5))].map((byte) => byte.toString(16).padStart(2, '0')).join('')}`;

/** The view behind the dialog may be some seconds old. */
const billOf = (rule, customer) => read('caller/bill', { rule, caller: customer });

export function grantCredit(rule, customer, zone) {
  openDialog({
    title: ['Grant credit to ', name(customer)],
    verb: 'Grant',
    fields: [unitsField(), field('Expires', input('expiresAt', { type: 'date' }), `At the start of that day in ${zone}. Leave it empty for never.`),
      field('Reference', input('id', { value: newId('grant'), required: true }), 'A reference can be granted only once.'), reasonField()],
    async preview({ units, expiresAt, id }) {
      if (!/^[1-9]\d*$/.test(units)) return NO_UNITS;
      const { running, grants, statements } = await billOf(rule, customer);
      const isUnknown = grants.length + statements.length === 0;
      const isNew = !grants.some((each) => each.id === id) && (await read('caller/grant', { rule, caller: customer, id, units, expiresAt })).isNew;
      if (!isNew) throw new Mistake('This reference has been granted already, perhaps by your own last try. Check their credit before you grant more under another.');
      return {
        show: [h('p', null, name(customer), ' gets ', h('strong', null, plural(Number(units), 'unit')), ` of credit under ${rule}, beside the ${count(running.creditLeft)} that they have left.`),
          h('p', null, expiresAt ? `It expires at the start of ${day(expiresAt, 'UTC')} in ${zone}.` : 'It never expires.'),
          caveats([isUnknown && 'There is no use and no credit under this name yet, so check its spelling.',
            "Credit is spent once the allowance is used up. It doesn't lift a block or a limit such as 0/min. What they have spent can't be revoked."].filter(Boolean))],
        basis: grants.map((each) => each.id),
        apply: (reason) => write('POST', 'ratelimit', [rule, 'credit'], { customer, id, units, expiresAt: expiresAt || null, reason })
          .then(({ granted }) => (granted ? 'The credit is granted.' : 'This reference was granted before, so nothing was added.')),
      };
    },
  });
}

export function revokeGrant(rule, customer, id) {
  openDialog({
    title: 'Revoke a grant',
    verb: 'Revoke',
    tone: 'primary.danger',
    irreversible: "The grant's reference can't be granted again.",
    async preview() {
      const { running, grants } = await billOf(rule, customer);
      const grant = grants.find((each) => each.id === id);
      if (!grant) throw new Mistake('Nothing is left of this grant.');
      return {
        show: [h('p', null, name(customer), ' loses what is left of ', name(id), '. What they have spent of it stays paid.'),
          differences([['Credit left', count(running.creditLeft), count(running.creditLeft - grant.left)]]),
          caveats(['If they spend some of it meanwhile, less is revoked. The page then says how much.'])],
        apply: () => write('DELETE', 'ratelimit', [rule, 'credit'], { customer, id }).then(({ revoked }) => `Revoked: ${plural(revoked, 'unit')}.`),
      };
    },
  });
}

export function correctCharge(rule, customer) {
  const id = newId('correction');
  openDialog({
    title: ['Correct a charge of ', name(customer)],
    verb: 'Correct',
    fields: [field('Correction', choice('sign', [['-', 'Take use back'], ['', 'Add use']])), unitsField(), reasonField()],
    async preview({ sign, units }) {
      if (!/^[1-9]\d*$/.test(units)) return NO_UNITS;
      const { running, inForce } = await billOf(rule, customer);
      const { isNew, before, after } = await read('caller/adjustment', { rule, caller: customer, id, units: sign + units });
      if (!isNew) throw new Mistake('An earlier try has been booked. Close this dialog, and check the bill before you correct more.');
      const changed = FIGURES.filter(([figure]) => before[figure] !== after[figure]);
      return {
        show: [differences(changed.map(([figure, label]) => [label, count(before[figure]), count(after[figure])])),
          !sign && caveats(assumedPlan(inForce).map((text) => `${text} What is booked now stays as it is shown here, so if in doubt, wait for that call.`)),
          changed.length === 1 && hint('Their credit and their overage stay as they are.'),
          hint(sign ? 'Their latest use is taken back first.' : `It is charged under ${limit(inForce.limit)}.`, ' The statement shows it as a correction. Calls that they make meanwhile come on top of these figures.'),
          caveats([before.creditUsed + before.overage > 0 && 'The opposite correction restores their total, but may split it differently between credit and overage.',
            running.adjusted !== 0 && `This period has corrections of ${running.adjusted > 0 ? '+' : ''}${count(running.adjusted)} already.`,
            `After the period ends on ${moment(after.end)}, this can't be undone.`].filter(Boolean))],
        // Not what they have used, or a busy customer could never be corrected.
        basis: [running.id, running.adjusted, inForce.limit],
        apply: (reason) => write('POST', 'ratelimit', [rule, 'adjustments'], { customer, id, units: sign + units, reason })
          .then(({ adjusted }) => (adjusted ? 'The charge is corrected.' : 'An earlier try had been booked, so nothing more was changed. Check the bill.')),
      };
    },
  });
}
