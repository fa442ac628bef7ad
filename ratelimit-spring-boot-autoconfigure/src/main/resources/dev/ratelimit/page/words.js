// Numbers, times and the server's terms, as an operator would say them.
const PERIODS = { s: 's', m: 'min', h: 'h', d: 'day', month: 'month' };
const SOURCES = { ip: 'address', 'login-name': 'login name', key: 'key from code', digest: 'hidden name', global: 'everyone' };
const NAMED_SOURCES = { header: 'header', claim: 'claim', param: 'parameter', path: 'path variable' };
const REASONS = {
  limit: 'Over the limit',
  banned: 'Banned after going over the limit',
  blocked: 'Blocked by an operator',
  'never-fits': 'The request cost more than the whole limit, with any credit that was left',
  'missing-key': 'The request lacked what the rule counts by',
  overloaded: 'The service was overloaded',
  unavailable: 'The store was unavailable',
  shadow: 'Served, but over the limit in shadow',
};

export const count = (number) => number.toLocaleString('en');
export const compact = (number) => number.toLocaleString('en', { notation: 'compact' });
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const reason = (name) => REASONS[name] ?? name;

export function percent(share) {
  if (share > 0 && share < 0.001) return 'under 0.1%';
  return share < 1 && share > 0.999 ? 'over 99.9%' : `${Number((share * 100).toFixed(1))}%`;
}

export const clock = (instant) => new Date(instant).toLocaleTimeString([], { hour: 'numeric', minute: '2-digit' });
export const moment = (instant) => new Date(instant).toLocaleString([], { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
export const day = (instant, timeZone) => new Date(instant).toLocaleDateString([], { year: 'numeric', month: 'short', day: 'numeric', timeZone });

export function span(seconds) {
  const [size, unit] = [[86_400, 'day', 47.5 * 3600], [3600, 'hour', 119.5 * 60], [60, 'minute', 90], [1, 'second', -Infinity]].find(([, , from]) => seconds >= from);
  return plural(Math.max(1, Math.round(seconds / size)), unit);
}

/** Takes a duration as Java writes it. */
export function secondsOf(text) {
  const [hours, minutes, seconds] = ['H', 'M', 'S'].map((unit) => Number(text.match(`(-?[\\d.]+)${unit}`)?.[1] ?? 0));
  return hours * 3600 + minutes * 60 + seconds;
}

export const duration = (text) => span(secondsOf(text));

export const lasts = (expiresIn) => (expiresIn === 'never' ? 'until it is lifted' : `for another ${duration(expiresIn)}`);

/** The server writes 5/1m for 5/min. It reads both. */
export const limit = (text) => [text].flat().join(', ').replace(/(\d)\/1(month|[smhd])\b/g, (_, digit, unit) => `${digit}/${PERIODS[unit]}`);

export function source(tag) {
  const [type, name] = tag.replace(/^lower\((.*)\)$/, '$1').split(/:(.*)/);
  if (Object.hasOwn(SOURCES, type)) return SOURCES[type];
  return Object.hasOwn(NAMED_SOURCES, type) ? `${NAMED_SOURCES[type]} ${name}` : name ?? type;
}

/** Takes the keys of a rule, each a list of parts. */
export function countedBy(keys) {
  const said = keys.map((key) => key.map((part) => part.split(' | ').map(source).join(' or ')).join(key.join().includes('|') ? ', and ' : ' and ')).join('; or per ');
  return said === 'everyone' ? 'for everyone together' : `per ${said}`;
}

/** Splits a caller such as `login-name=ann&ip=::1`. A value may have an & of its own. */
export function partsOf(caller) {
  return caller.split(/&(?=global\b|[\w-]+(?::[^=&]+)?=)/).map((part) => {
    const [tag, value] = part.split(/=(.*)/s);
    return { source: tag === 'ip' && value?.includes('/') ? 'range' : source(tag), value: value ?? source(tag), isDigest: tag === 'digest' };
  });
}

/** A message of the server, without the names of the API's fields. */
export const message = (text) => limit(text)
  .replace(/^ratelimit\.rules\.[^.]+\./, '')
  .replace(/^(expiresIn|expiresAt|caller|settings|units|reason|id|window): /, '')
  .replace(/, with expiresIn\b/, '')
  .replace(/\bwith mode: shadow\b/, 'in shadow')
  .replace(/\bThe order\b/, 'It');

/** Only a call tells a customer's plan, so whatever follows from it is an assumption. */
export const assumedPlan = ({ plan, goesByPlan }) => (goesByPlan
  ? [`This assumes ${plan ? `plan ${plan}` : 'no plan'}, as at their last call. If they or the rule's plans have changed since, their next call may get another allowance.`] : []);
