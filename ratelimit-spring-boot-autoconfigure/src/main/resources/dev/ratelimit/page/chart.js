// Bars in SVG. They stretch to any width, and take their colours from the style sheet.
import { h } from './dom.js';
import { clock, compact, count, moment } from './words.js';

const HEIGHT = 100;
const MOST_LABELS = 5;

/** Each bar has `parts`, which are pairs of a class and a value from the bottom up, and may have a `title`. */
function bars(all, top, attributes) {
  const drawn = all.map(({ parts, title }, at) => {
    let y = HEIGHT;
    return h('g', null, title && [h('title', null, title), h('rect.hover', { x: at, y: 0, width: 1, height: HEIGHT })],
      parts.filter(([, value]) => value > 0).map(([kind, value]) => {
        const height = Math.max(1, (HEIGHT * value) / top);
        y -= height;
        return h(`rect.${kind}`, { x: at + 0.14, y, width: 0.72, height });
      }));
  });
  return h('svg', { viewBox: `0 0 ${all.length} ${HEIGHT}`, preserveAspectRatio: 'none', ...attributes }, drawn);
}

const highestOf = (all) => Math.max(0, ...all.map(({ parts }) => parts.reduce((sum, [, value]) => sum + value, 0)));

/** The next round number that has a whole half. */
function topFor(highest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(10, highest)) - 1);
  return [2, 4, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map((times) => times * power).find((top) => top >= highest);
}

/** A few of the bars have a `label` for the axis. */
export function chart(all, what) {
  const top = topFor(highestOf(all));
  return h('div.chart', null,
    h('div.scale', { 'aria-hidden': 'true' }, [top, top / 2, 0].map((value) => h('span', null, compact(value)))),
    bars(all, top, { role: 'img', 'aria-label': `${what}. The highest is ${count(highestOf(all))}.` }),
    h('div.axis', { 'aria-hidden': 'true' }, all.map(({ label }) => h('span', null, label && h('span', null, label)))));
}

const partsOf = ({ allowed, refused }) => [['allowed', allowed], ['refused', refused]];

/** Labels stand at round times. */
function labelOf(start, step, steps) {
  const date = new Date(start);
  const every = (step === 'minute' ? [1, 2, 5, 15] : [1, 2, 6, 24]).find((some) => steps / some <= MOST_LABELS) ?? 24;
  if ((step === 'minute' ? date.getMinutes() : date.getHours()) % every !== 0) return null;
  return every === 24 ? date.toLocaleDateString([], { weekday: 'short' }) : clock(start);
}

export function trafficChart(series, step, note = '') {
  return [
    chart(series.map((each, at) => ({
      parts: partsOf(each),
      label: labelOf(each.start, step, series.length),
      title: `${moment(each.start)}${at === series.length - 1 ? ', so far' : ''}: ${count(each.allowed)} allowed, ${count(each.refused)} refused`,
    })), `Requests in each ${step}`),
    h('p.legend', null, h('span.key.allowed', null, 'Allowed'), h('span.key.refused', null, 'Refused'),
      h('span.hint', null, `Each bar is one ${step}, and the last is still running. ${note}`)),
  ];
}

export function sparkline(series) {
  const all = series.map((each) => ({ parts: partsOf(each) }));
  return h('div.spark', null, bars(all, highestOf(all), { 'aria-hidden': 'true' }));
}

/** `parts` fill it from the left. */
export function meter(parts, size) {
  let x = 0;
  return h('svg.meter', { viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, parts.map(([kind, value]) => {
    const width = size > 0 ? (100 * value) / size : 0;
    x += width;
    return h(`rect.${kind}`, { x: x - width, y: 0, width, height: 1 });
  }));
}
