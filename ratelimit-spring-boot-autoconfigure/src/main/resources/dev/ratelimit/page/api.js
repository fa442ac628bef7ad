// The endpoints, wherever the application has mapped them.
const TIMEOUT_MILLIS = 15_000;
const here = location.pathname.replace(/\/$/, '');
let session;

export class Refusal extends Error {}

async function call(url, options = {}) {
  const response = await fetch(url, { ...options, cache: 'no-store', signal: AbortSignal.timeout(TIMEOUT_MILLIS) });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (body?.fix) throw new Refusal(`${body.error} ${body.fix}`);
  if (response.status === 403) throw new Error('Your login may not do this.');
  if (response.status === 401 || response.redirected) throw new Error('Your login has ended. Reload the page.');
  throw new Error(body?.error ?? `The server answered ${response.status}.`);
}

function urlOf(endpoint, path, query) {
  if (!session.paths[endpoint]) throw new Refusal(`Add ${endpoint} to management.endpoints.web.exposure.include.`);
  const base = here.slice(0, here.length - session.paths.ratelimitpage.length);
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return base + [session.paths[endpoint], ...path.map(encodeURIComponent)].join('/') + (given && `?${given}`);
}

export async function openSession() {
  session = await call(`${here}/session`, { headers: { Accept: 'application/json' } });
  return session;
}

export async function read(endpoint, path = [], query = {}) {
  return call(urlOf(endpoint, path, query), { headers: { Accept: 'application/json' } });
}

/** The token is fetched anew, since a login or a session's end replaces it. */
export async function write(method, endpoint, path, fields) {
  const { csrf } = await openSession();
  const headers = { Accept: 'application/json', 'Content-Type': 'application/json', ...csrf };
  return method === 'POST'
    ? call(urlOf(endpoint, path, {}), { method, headers, body: JSON.stringify(fields) })
    : call(urlOf(endpoint, path, fields), { method, headers });
}
