// One figure over the last minutes.

import { h, svg } from './dom.js';
import { number } from './format.js';
import { HISTORY_MS } from './health.js';

/** @typedef {{time: number, span: number, value: number}} Point A mean over `span` up to `time`. */

const MINUTE_MS = 60000;

// The line breaks where this long is not covered by any point.
const GAP_MS = 900;

// A point older than this is not the present.
const STALE_MS = 5000;

/**
 * The next of 1, 2, 5, 10, 20 and so on.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** @param {Point[]} points */
function unbrokenRuns(points) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, index) => {
    const missed = point.time - point.span - (points[index - 1]?.time ?? -Infinity);
    if (missed > GAP_MS) runs.push([{ ...point, time: point.time - point.span }]);
    runs[runs.length - 1].push(point);
  });
  return runs;
}

/**
 * @param {string} title
 * @param {string} unit
 * @param {import("./widgets.js").Tone} tone
 * @param {Point[]} points Oldest first.
 * @param {number} [headline] In place of the latest value.
 */
export function plot(title, unit, tone, points, headline) {
  const now = Date.now();
  const latest = points.at(-1);
  const isFresh = latest !== undefined && now - latest.time < STALE_MS;
  const end = isFresh ? latest.time : now;
  const age = Math.min(end - (points[0]?.time ?? end), HISTORY_MS);
  const minutes = Math.max(Math.ceil(age / MINUTE_MS), 1);
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const top = roundUp(peak);

  /** @param {number} time */
  const x = (time) => Math.max(100 - (100 * (end - time)) / (minutes * MINUTE_MS), 0).toFixed(2);
  const shapes = unbrokenRuns(points).map((run) => {
    const line = run.map(
      ({ time, value }) => `${x(time)},${(100 - (100 * value) / top).toFixed(2)}`,
    );
    const area = [`${x(run[0].time)},100`, ...line, `${x(run[run.length - 1].time)},100`];
    return [
      svg('polygon', { points: area.join(' ') }),
      svg('polyline', { points: line.join(' ') }),
    ];
  });
  const figure = headline ?? (isFresh ? latest.value : null);
  const value = figure !== null ? number(figure) : '–';

  return h(
    'section',
    { class: `card plot ${tone}`, 'aria-label': title },
    h('header', {}, h('h2', {}, title), h('span', { class: 'muted' }, h('b', {}, value), unit)),
    h(
      'div',
      { class: 'axes', role: 'img', 'aria-label': `At most ${number(peak)} in ${minutes} min` },
      h('div', { class: 'y' }, h('span', {}, number(top)), h('span', {}, '0')),
      svg(
        'svg',
        { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        svg('path', { d: 'M0 0H100M0 50H100M0 100H100' }),
        shapes,
      ),
      h('div', { class: 'x' }, h('span', {}, `${minutes} min ago`), h('span', {}, 'now')),
    ),
  );
}
