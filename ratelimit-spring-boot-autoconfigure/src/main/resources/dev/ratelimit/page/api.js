// Calls the endpoints, wherever the application or a proxy has put them, and turns failures into an operator's words.
const READ_MILLIS = 20_000;
// Forgetting a caller visits every rule, which takes half a minute with 10,000 of them.
const WRITE_MILLIS = 120_000;
const here = location.pathname.replace(/\/$/, '');
let session;

/** The server has understood the request, and says what is wrong with it. */
export class Mistake extends Error {}
export class Conflict extends Error {}
export class LoggedOut extends Error {}

async function call(url, { method = 'GET', headers, body, isFile } = {}) {
  const unsure = method === 'GET' ? '' : ' The change may have been made all the same, so look before you repeat it.';
  const response = await fetch(url, {
    method,
    body,
    // With X-Requested-With, Spring Security answers an ended login without making the browser ask for a password.
    headers: { Accept: 'application/json', 'X-Requested-With': 'XMLHttpRequest', ...headers },
    cache: 'no-store',
    redirect: 'manual',
    signal: AbortSignal.timeout(method === 'GET' ? READ_MILLIS : WRITE_MILLIS),
  }).catch(() => { throw new Error(`The server does not answer.${unsure}`); });
  if (response.ok && isFile) return response.blob();
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 || response.type === 'opaqueredirect') throw new LoggedOut('Your login has ended.');
  if (response.status === 403) throw new Error('Your login may not do this.');
  if (response.status === 409) throw new Conflict('This rule has just been changed, by a colleague or by your own last try. Check the new preview.');
  if (response.status === 429) throw new Error('A rate limit has refused the page itself. Wait a moment.');
  if (answer?.fix) throw new Mistake(`${answer.error} ${answer.fix}`);
  throw new Error(response.status === 503 && answer?.error ? answer.error + unsure : `The server has failed, with the status ${response.status}.${unsure}`);
}

export function queryOf(fields) {
  const text = new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null && value !== '')).toString();
  return text && `?${text}`;
}

function urlOf(endpoint, path, query = {}) {
  const base = here.slice(0, here.length - session.paths.ratelimitpage.length);
  return base + [session.paths[endpoint], ...path.map(encodeURIComponent)].join('/') + queryOf(query);
}

export async function openSession() {
  session = await call(`${here}/session`);
}

export const hasSession = () => session !== undefined;
export const isExposed = (endpoint) => endpoint in session.paths;
export const canWrite = (endpoint) => session.writable.includes(endpoint);
export const read = (view, query = {}) => call(`${here}/views/${view}${queryOf(query)}`);
export const readCsv = (endpoint, path, query) => call(urlOf(endpoint, path, query), { headers: { Accept: 'text/csv' }, isFile: true });

/** The CSRF token is fetched anew, since a login or a session's end replaces it. */
export async function write(method, endpoint, path, fields) {
  await openSession();
  const headers = { 'Content-Type': 'application/json', ...session.csrf };
  return method === 'POST'
    ? call(urlOf(endpoint, path), { method, headers, body: JSON.stringify(fields, (_, value) => (value === null ? undefined : value)) })
    : call(urlOf(endpoint, path, fields), { method, headers });
}
