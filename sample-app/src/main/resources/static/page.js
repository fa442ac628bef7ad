import { createPlots } from './plots.js';

const BURST_SECONDS = 5;
const MAX_IN_FLIGHT = 250;
const SHOWN_HEADERS = ['X-RateLimit-Limit', 'X-RateLimit-Remaining', 'X-RateLimit-Reset', 'Retry-After'];

const element = (id) => document.getElementById(id);
const draw = createPlots(element('plots'));
let run = null;

const secondsInto = (current) => (performance.now() - current.startedAt) / 1000;

async function send(current) {
  current.inFlight++;
  try {
    const response = await fetch(current.path, { cache: 'no-store' });
    await response.text();
    if (current !== run) return;
    const remaining = response.headers.get('X-RateLimit-Remaining');
    current.responses.push({ at: secondsInto(current), served: response.ok, remaining: remaining === null ? null : Number(remaining) });
    const total = element(response.ok ? 'served' : 'refused');
    total.textContent = Number(total.textContent) + 1;
    const headers = SHOWN_HEADERS.filter((name) => response.headers.has(name)).map((name) => `${name}: ${response.headers.get(name)}`);
    element('response').textContent = [`HTTP ${response.status}`, ...headers].join('\n');
  } catch (error) {
    element('response').textContent = `No response: ${error.message}`;
  } finally {
    current.inFlight--;
  }
}

function tick() {
  if (!run) return;
  const now = secondsInto(run);
  const due = run.rate * (run.bursty ? (Math.floor(now / BURST_SECONDS) + 1) * BURST_SECONDS : now);
  for (; run.sent < due; run.sent++) {
    if (run.inFlight < MAX_IN_FLIGHT) send(run);
  }
  draw(run.responses, now);
}

function start() {
  run = {
    path: element('rule').value,
    bursty: element('pattern').value === 'bursty',
    rate: element('rate').valueAsNumber,
    startedAt: performance.now(),
    sent: 0,
    inFlight: 0,
    responses: [],
  };
  element('served').textContent = element('refused').textContent = '0';
}

async function showHealth() {
  const badge = element('health');
  try {
    const { details } = await (await fetch('actuator/health/rateLimit')).json();
    badge.textContent = `Store: ${details.store}, ${details.degraded ? 'degraded' : 'healthy'}`;
    badge.classList.toggle('trouble', details.degraded);
  } catch {
    badge.textContent = 'The application does not answer';
    badge.classList.add('trouble');
  }
  setTimeout(showHealth, 1000);
}

element('controls').addEventListener('submit', (event) => {
  event.preventDefault();
  if (run) run = null;
  else start();
  element('toggle').textContent = run ? 'Stop' : 'Start';
});
element('controls').addEventListener('change', () => {
  if (run && element('controls').reportValidity()) start();
});
setInterval(tick, 50);
showHealth();

const { rules } = await (await fetch('actuator/ratelimit')).json();
for (const [name, rule] of Object.entries(rules)) {
  if (rule.match[0]?.startsWith('/demo/')) element('rule').add(new Option(`${name}: ${rule.limit.join(', ')}`, rule.match[0]));
}
element('toggle').disabled = false;
