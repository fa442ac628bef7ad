const SPAN_SECONDS = 20;
const BLUE = '#0969da';
const ORANGE = '#d95f02';

function plot(parent, title, height, series) {
  const chart = new uPlot({
    title,
    height,
    width: parent.clientWidth,
    legend: { live: false, show: series.length > 1 },
    cursor: { show: false },
    scales: {
      x: { time: false, range: (_, first, last) => [Math.max(0, last - SPAN_SECONDS), Math.max(SPAN_SECONDS, last)] },
      y: { range: (_, least, most) => [0, Math.max(5, most ?? 0) * 1.1] },
    },
    axes: [{ size: 30, grid: { show: false }, values: (_, ticks) => ticks.map((tick) => `${tick} s`) }, { size: 40, incrs: [1, 2, 5, 10, 20, 50, 100] }],
    series: [{}, ...series.map((each) => ({ width: 2, points: { show: false }, ...each }))],
  }, [[0], ...series.map(() => [null])], parent);
  new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height })).observe(parent);
  return chart;
}

/** Returns a function that draws responses, each as {at, served, remaining}, up to a time in seconds. */
export function createPlots(parent) {
  const paths = uPlot.paths.stepped({ align: 1 });
  const requests = plot(parent, 'Requests each second', 220, [
    { label: 'Served', stroke: BLUE, fill: `${BLUE}22`, paths },
    { label: 'Refused', stroke: ORANGE, dash: [6, 3], paths },
  ]);
  const quota = plot(parent, 'Remaining quota, as of each response', 150, [{ label: 'Remaining', stroke: '#59636e', paths }]);

  return (responses, now) => {
    while (responses.length > 0 && responses[0].at < now - SPAN_SECONDS - 2) responses.shift();
    const first = Math.max(0, Math.floor(now) - SPAN_SECONDS);
    const seconds = Array.from({ length: Math.floor(now) - first + 1 }, (_, i) => first + i);
    const counts = (served) => [...seconds, now].map(
      (second) => responses.filter((each) => each.served === served && Math.floor(each.at) === Math.floor(second)).length);
    requests.setData([[...seconds, now], counts(true), counts(false)]);
    const remaining = responses.map((each) => each.remaining);
    quota.setData([[...responses.map((each) => each.at), now], [...remaining, remaining.at(-1) ?? null]]);
  };
}
