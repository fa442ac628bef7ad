import { timeAxis } from './time-axis.js';

const SPAN_SECONDS = 30;
const HEIGHT_PIXELS = 200;

/** Adds the plot of the limit and the running requests. A null leaves a gap in its line. */
export function addLimitPlot(parent) {
  let points = [];
  let endSeconds = SPAN_SECONDS;
  let startMillis = performance.now();
  const chart = new uPlot({
    width: parent.clientWidth,
    height: HEIGHT_PIXELS,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => [endSeconds - SPAN_SECONDS, endSeconds] },
      // Logarithmic, since the limit falls from a thousand to a handful.
      y: { distr: 3, range: (_, least, most) => [1, 1.5 * Math.max(1000, most ?? 0)] },
    },
    axes: [timeAxis(5), { size: 48, splits: () => [1, 10, 100, 1000], filter: (_, ticks) => ticks }],
    series: [{}, { stroke: '#f0b37e', fill: '#f0b37e55', points: { show: false } }, { stroke: '#0969da', width: 2, points: { show: false } }],
  }, [[0], [null], [null]], parent);
  new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height: HEIGHT_PIXELS })).observe(parent);

  return {
    add(limit, running) {
      const at = (performance.now() - startMillis) / 1000;
      endSeconds = Math.max(SPAN_SECONDS, at);
      points = [...points.filter((point) => point.at > at - SPAN_SECONDS), { at, limit, running }];
      chart.setData(['at', 'running', 'limit'].map((name) => points.map((point) => point[name])));
    },
    clear() {
      points = [];
      startMillis = performance.now();
    },
  };
}
