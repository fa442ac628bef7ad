import { timeAxis } from './time-axis.js';

const SPAN_SECONDS = 12;
const BAR_SECONDS = 0.2;
const WINDOW_SECONDS = 2;
// Each is drawn over the one before, as a running sum, which stacks them.
const LAYERS = [
  { fill: '#cf222e', counts: ['served', 'refused', 'errors'] },
  { fill: '#f0b37e', counts: ['served', 'refused'] },
  { fill: '#0969da', counts: ['served'] },
];

function caption(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** Adds one rule's plot. Its draw takes answers, each as {at, outcome}, their totals, and the time in seconds. */
export function addPlot(parent, name, lesson, height) {
  const figure = parent.appendChild(document.createElement('figure'));
  const tally = caption('output', '');
  figure.dataset.rule = name;
  figure.appendChild(document.createElement('figcaption')).append(caption('strong', name), caption('span', lesson), tally);
  let end = SPAN_SECONDS;
  const paths = uPlot.paths.bars({ size: [0.85], align: 1 });
  const chart = new uPlot({
    height,
    width: parent.clientWidth,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => [end - SPAN_SECONDS, end] },
      y: { range: (_, least, most) => [0, Math.max(12, most ?? 0)] },
    },
    axes: [
      timeAxis(WINDOW_SECONDS),
      { size: 38, space: 22, grid: { show: false }, incrs: [5, 10, 20, 50, 100, 200, 500] },
    ],
    series: [{}, ...LAYERS.map(({ fill }) => ({ fill, paths, width: 0, points: { show: false } }))],
  }, [[0], ...LAYERS.map(() => [null])], figure);
  const resizing = new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height }));
  resizing.observe(parent);

  return {
    draw(answers, totals, now) {
      end = Math.max(SPAN_SECONDS, now);
      while (answers.length > 0 && answers[0].at < end - SPAN_SECONDS) answers.shift();
      const first = Math.floor((end - SPAN_SECONDS) / BAR_SECONDS);
      const starts = Array.from({ length: SPAN_SECONDS / BAR_SECONDS + 2 }, (_, i) => (first + i) * BAR_SECONDS);
      chart.setData([starts, ...LAYERS.map(({ counts }) => {
        const bars = starts.map(() => null);
        answers.filter(({ outcome }) => counts.includes(outcome)).forEach(({ at }) => bars[Math.floor(at / BAR_SECONDS) - first]++);
        return bars;
      })]);
      tally.textContent = `${totals.served} served, ${totals.refused} refused${totals.errors > 0 ? `, ${totals.errors} failed` : ''}`;
    },
    remove() {
      resizing.disconnect();
      chart.destroy();
      figure.remove();
    },
  };
}
