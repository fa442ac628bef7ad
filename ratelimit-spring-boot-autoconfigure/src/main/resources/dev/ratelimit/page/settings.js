// The settings of a rule, with what an operator calls them.
import { capital, limit } from './words.js';

export const LABELS = {
  limit: 'Limit',
  match: 'Routes',
  except: 'Except routes',
  when: 'Only when',
  key: 'Counted by',
  'missing-key': 'If the key is missing',
  algorithm: 'Algorithm',
  'max-wait': 'Longest wait',
  plan: 'Plan comes from',
  cost: 'Cost',
  count: 'What counts',
  'failure-statuses': 'Failure statuses',
  'reset-on-success': 'Reset on success',
  ban: 'Ban',
  exempt: 'Exempt',
  'notify-at': 'Notify at',
  'priorities.critical': 'Refused last',
  'priorities.low': 'Refused first',
  'fair-by': 'Shared fairly by',
  'on-failure': 'If the store fails',
  lease: 'Lease',
  scope: 'Scope',
  stage: 'Stage',
  headers: 'Quota headers',
  mode: 'Mode',
};
const GROUPS = { plans: 'Plan', costs: 'Cost of', weights: 'Weight of' };

/** Only a deploy can change these. */
export const FIXED = ['billed', 'ledger', 'store'];
/** An item of these may have a comma, so each has a line. */
export const ONE_ON_A_LINE = ['match', 'except', 'when', 'exempt', 'priorities.critical', 'priorities.low'];

export function labelOf(name) {
  const [group, entry] = name.split(/\.(.*)/);
  if (Object.hasOwn(LABELS, name)) return LABELS[name];
  return entry && Object.hasOwn(GROUPS, group) ? `${GROUPS[group]} ${entry}` : capital(name);
}

export function textOf(name, value = '') {
  if (name === 'limit' || name.startsWith('plans.')) return limit(value);
  return [value].flat().join(ONE_ON_A_LINE.includes(name) ? '\n' : ', ');
}

/** The limits come first. */
export function inOrder(names) {
  const rank = (name) => (name === 'limit' ? 0 : name.startsWith('plans.') ? 1 : 2);
  return [...names].sort((one, other) => rank(one) - rank(other));
}
