const TICK_MILLIS = 250;
const SPAN_SECONDS = 30;
const PATIENCE_MILLIS = 5000;

const element = (id) => document.getElementById(id);
let run = null;
let chart = null;

function draw(points) {
  const parent = element('limit-plot');
  if (!chart) {
    chart = new uPlot({
      width: parent.clientWidth,
      height: 200,
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: (_, first, last) => [Math.max(0, last - SPAN_SECONDS), Math.max(SPAN_SECONDS, last)] },
        y: { range: (_, least, most) => [0, Math.max(12, 1.1 * most)] },
      },
      axes: [{ size: 24, gap: 0, values: (_, ticks) => ticks.map((tick) => `${tick} s`) }, { size: 40 }],
      series: [{}, { stroke: '#f0b37e', fill: '#f0b37e55', points: { show: false } }, { stroke: '#0969da', width: 2, points: { show: false } }],
    }, [[0], [null], [null]], parent);
    new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height: 200 })).observe(parent);
  }
  chart.setData(['at', 'running', 'limit'].map((name) => points.map((point) => point[name])));
}

const request = (path, method) => fetch(path, { method, cache: 'no-store', signal: AbortSignal.timeout(PATIENCE_MILLIS) });

async function askQuietly(current) {
  const sentAt = performance.now();
  current.waiting++;
  const served = await request('slow?customer=quiet', 'GET').then((response) => response.text().then(() => response.ok), () => false);
  current.waiting--;
  if (current !== run) return;
  current.quiet.sent++;
  if (served) current.quiet.served++;
  element('quiet').textContent = `${current.quiet.served} of ${current.quiet.sent}`;
  element('took').textContent = `${Math.round(performance.now() - sentAt)} ms`;
}

async function tick(current) {
  if (current !== run) return;
  // The browser's few connections must stay free for the flood's progress.
  if (current.waiting < 3) askQuietly(current);
  const progress = await request('flood', 'POST').then((response) => (response.ok ? response.json() : null)).catch(() => null);
  if (progress && current === run) {
    current.before ??= progress;
    const served = progress.served - current.before.served;
    const at = (performance.now() - current.startedAt) / 1000;
    current.points = [...current.points.filter((point) => point.at > at - SPAN_SECONDS), { ...progress, at }];
    element('limit').textContent = progress.limit;
    element('running').textContent = progress.running;
    element('noisy').textContent = `${served} of ${served + progress.shed - current.before.shed}`;
    draw(current.points);
  }
  setTimeout(() => tick(current), TICK_MILLIS);
}

element('flood').addEventListener('click', () => {
  run = run ? null : { startedAt: performance.now(), points: [], waiting: 0, quiet: { sent: 0, served: 0 } };
  element('flood').textContent = run ? 'Stop' : 'Flood';
  if (run) tick(run);
});
