import { byId, count } from './view.js';

const HEIGHT = 190;
const parent = byId('chart');
const paths = uPlot.paths.bars({ size: [0.85], align: 1 });
const bars = (label, fill, value) => ({ label, fill, stroke: fill, paths, width: 0, points: { show: false }, value });
let stepSeconds = 60;

// Allowed is drawn over the sum of both, which stacks them.
const chart = new uPlot({
  width: parent.clientWidth,
  height: HEIGHT,
  cursor: { drag: { x: false }, points: { show: false }, y: false },
  scales: {
    x: { range: (_, first, last) => [first, last + stepSeconds] },
    y: { range: (_, least, most) => [0, Math.max(5, (most ?? 0) * 1.05)] },
  },
  axes: [{ space: 70 }, { size: 56, values: (_, ticks) => ticks.map((tick) => tick.toLocaleString('en', { notation: 'compact' })) }],
  series: [
    {},
    bars('Refused', '#f0883e', (plot, sum, _, at) => (sum == null ? '–' : count(sum - plot.data[2][at]))),
    bars('Allowed', '#0969da', (_, allowed) => (allowed == null ? '–' : count(allowed))),
  ],
}, [[], [], []], parent);
new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height: HEIGHT })).observe(parent);

export function drawTraffic(series, step) {
  stepSeconds = step === 'hour' ? 3600 : 60;
  const sums = series.map(({ allowed, refused }) => allowed + refused);
  parent.hidden = series.length === 0;
  parent.ariaLabel = `Requests in each ${step}. The busiest had ${count(Math.max(0, ...sums))}.`;
  chart.setData([series.map(({ start }) => Date.parse(start) / 1000), sums, series.map(({ allowed }) => allowed)]);
}
