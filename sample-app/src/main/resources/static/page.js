import { addPlot } from './plots.js';

const WINDOW_SECONDS = 2;
const BURST_SECONDS = 1.2;
// The first burst comes late in a window, so that a later one falls just after an edge.
const FIRST_BURST_SECONDS = 1.6;
const MAX_IN_FLIGHT = 300;
// The rest wait in the page. A browser aborts its own queue one by one, and sends some of it meanwhile.
const MAX_IN_BROWSER = 12;
const SILENCE_MILLIS = 2000;
const SHOWN_HEADERS = ['X-RateLimit-Limit', 'X-RateLimit-Remaining', 'X-RateLimit-Reset', 'Retry-After'];
const LESSONS = {
  'token-bucket': 'serves one burst whole, then as much as has refilled',
  'fixed-window': 'starts afresh at each edge, so two bursts can pass close together',
  'sliding-window': 'still counts a part of the window before',
  'sliding-log': 'never serves more than 10 in any 2 seconds',
  'leaky-bucket': 'makes requests wait, and serves them evenly',
};

const element = (id) => document.getElementById(id);
let rules = [];
let lanes = [];
let run = null;
let rate = element('rate').valueAsNumber;
let heardAt = performance.now();
let store = null;

const noAnswers = () => ({ served: 0, refused: 0, errors: 0 });
const secondsInto = (current) => (Date.now() - current.origin) / 1000;

function show(now) {
  for (const outcome of Object.keys(noAnswers())) {
    element(outcome).textContent = lanes.reduce((sum, lane) => sum + lane.totals[outcome], 0);
  }
  lanes.forEach((lane) => lane.plot.draw(lane.answers, lane.totals, now));
}

function clearLanes() {
  lanes.forEach((lane) => lane.plot.remove());
  const chosen = rules.filter((rule) => ['', rule.path].includes(element('rule').value));
  lanes = chosen.map((rule) => ({
    ...rule,
    answers: [],
    totals: noAnswers(),
    plot: addPlot(element('plots'), rule.name, LESSONS[rule.algorithm], chosen.length > 1 ? 92 : 300),
  }));
  showShortfall(0, 0);
  show(0);
}

function showShortfall(skipped, abandoned) {
  const notice = [
    skipped > 0 && `The browser could not keep up, so ${skipped} of each plot's requests were not sent.`,
    abandoned > 0 && `Stop left ${abandoned} unanswered, so the plots' totals may differ.`,
  ].filter(Boolean).join(' ');
  if (element('shortfall').textContent !== notice) element('shortfall').textContent = notice;
}

async function send(current, lane) {
  current.inFlight++;
  if (current.inFlight > MAX_IN_BROWSER) await new Promise((go) => current.waiting.push(go));
  let outcome = 'errors';
  let shown;
  try {
    // The low priority lets the page's own questions pass the browser's queue.
    const response = await fetch(`${lane.path}?run=${current.id}`, { cache: 'no-store', priority: 'low', signal: current.requests.signal });
    await response.text();
    heardAt = performance.now();
    if (response.ok || response.status === 429) outcome = response.ok ? 'served' : 'refused';
    const headers = SHOWN_HEADERS.filter((name) => response.headers.has(name)).map((name) => `${name}: ${response.headers.get(name)}`);
    shown = [`HTTP ${response.status} from ${lane.name}`, ...headers].join('\n');
  } catch (error) {
    shown = `No response: ${error.message}`;
  }
  current.inFlight--;
  if (current !== run) return;
  current.waiting.shift()?.();
  lane.answers.push({ at: secondsInto(current), outcome });
  lane.totals[outcome]++;
  element('response').textContent = shown;
}

/** Sends one request to every plot or to none, so that they share the browser's few connections evenly. */
function sendRound(current) {
  if (current.inFlight + lanes.length > MAX_IN_FLIGHT) current.skipped++;
  else lanes.forEach((lane) => send(current, lane));
}

function tick() {
  showHealth();
  if (!run) return;
  const now = secondsInto(run);
  const step = run.bursty ? BURST_SECONDS : 1 / rate;
  const rounds = Math.round(rate * step);
  // A tab that was in the background doesn't catch up.
  if (now - run.nextAt > BURST_SECONDS) {
    const missedSteps = Math.floor((now - run.nextAt) / step);
    run.skipped += missedSteps * rounds;
    run.nextAt += missedSteps * step;
  }
  for (; run.nextAt <= now; run.nextAt += step) {
    for (let i = 0; i < rounds; i++) sendRound(run);
  }
  showShortfall(run.skipped, 0);
  show(now);
}

function stop() {
  if (run) {
    show(secondsInto(run));
    showShortfall(run.skipped, run.inFlight);
    run.requests.abort();
  }
  run = null;
  element('toggle').textContent = 'Start';
}

function start() {
  stop();
  clearLanes();
  const bursty = element('pattern').value === 'bursty';
  const origin = Date.now() - (Date.now() % (WINDOW_SECONDS * 1000));
  run = { id: Math.random().toString(36).slice(2), requests: new AbortController(), inFlight: 0, waiting: [], skipped: 0, bursty, origin };
  run.nextAt = secondsInto(run);
  if (bursty && run.nextAt > FIRST_BURST_SECONDS) run.origin += WINDOW_SECONDS * 1000;
  if (bursty) run.nextAt = FIRST_BURST_SECONDS;
  element('toggle').textContent = 'Stop';
}

/** Takes the typed rate if it is valid. A run goes on at the last one that was. */
function readRate() {
  const valid = element('rate').checkValidity();
  if (valid) rate = element('rate').valueAsNumber;
  element('problem').textContent = valid ? '' : 'The rate must be a whole number from 1 to 50.';
  return valid;
}

function showHealth() {
  const silent = performance.now() - heardAt > SILENCE_MILLIS;
  if (silent || store) {
    element('health').textContent = silent ? 'Not answering' : `Store: ${store.store}, ${store.degraded ? 'degraded' : 'healthy'}`;
    element('health').classList.toggle('trouble', silent || store.degraded);
  }
}

async function read(path) {
  const response = await fetch(path, { cache: 'no-store', signal: AbortSignal.timeout(SILENCE_MILLIS) });
  return response.json();
}

async function pollHealth() {
  const health = await read('actuator/health/rateLimit').catch(() => null);
  if (health?.details) {
    store = health.details;
    heardAt = performance.now();
  }
  setTimeout(pollHealth, 500);
}

async function loadRules() {
  const overview = await read('rules').catch(() => null);
  if (!overview?.rules) {
    element('problem').textContent = 'The rules could not be loaded. Trying again.';
    setTimeout(loadRules, 1000);
    return;
  }
  rules = Object.entries(overview.rules)
    .filter(([, rule]) => rule.match[0]?.startsWith('/demo/'))
    .map(([name, rule]) => ({ name, algorithm: rule.algorithm, path: rule.match[0] }));
  rules.forEach((rule) => element('rule').add(new Option(rule.name, rule.path)));
  clearLanes();
  element('problem').textContent = '';
  element('toggle').disabled = false;
}

element('toggle').addEventListener('click', () => {
  if (run) stop();
  else if (readRate()) start();
});
element('controls').addEventListener('submit', (event) => {
  event.preventDefault();
  if (readRate() && !run && rules.length > 0) start();
});
element('rate').addEventListener('change', readRate);
for (const id of ['rule', 'pattern']) {
  element(id).addEventListener('change', () => (run ? start() : clearLanes()));
}
setInterval(tick, 50);
pollHealth();
loadRules();
