// A lock's leases on one axis of time, newest first.

import { h, svg } from './dom.js';
import { clock, duration } from './format.js';
import { badge, card, empty, who } from './widgets.js';

/**
 * @typedef {import("./api.js").Party & {
 *   token: number, held_ms: number, ended_ms_ago?: number, reason?: string,
 * }} Lease
 */

const ROWS = 12;

// In percent. A lease of a millisecond must still show.
const NARROWEST = 0.5;

/** @param {Lease} lease */
function toneOf({ reason }) {
  if (reason === undefined) return 'info';
  return reason === 'released' ? 'good' : 'bad';
}

/** @param {Lease} lease How long ago it was granted. */
function ageOf({ held_ms, ended_ms_ago = 0 }) {
  return ended_ms_ago + held_ms;
}

/**
 * @param {Lease} lease
 * @param {number} span From the left edge until now.
 */
function row(lease, span) {
  const held = Math.max((100 * lease.held_ms) / span, NARROWEST);
  const granted = Math.min(100 - (100 * ageOf(lease)) / span, 100 - held);
  const waited = Math.min((100 * lease.waited_ms) / span, granted);
  const wait = lease.waited_ms > 0 ? `waited ${duration(lease.waited_ms)}, ` : '';
  return h(
    'li',
    { 'data-key': lease.token, title: `Token ${lease.token}` },
    h('div', {}, who(lease), h('small', {}, `granted at ${clock(Date.now() - ageOf(lease))}`)),
    svg(
      'svg',
      { class: toneOf(lease), 'aria-hidden': 'true' },
      svg('rect', {
        class: 'wait',
        x: `${granted - waited}%`,
        width: `${waited}%`,
        y: 6,
        height: 4,
      }),
      svg('rect', { x: `${granted}%`, width: `${held}%`, height: 16, rx: 3 }),
    ),
    h(
      'div',
      {},
      badge(toneOf(lease), lease.reason ?? 'holding'),
      h('small', {}, `${wait}held ${duration(lease.held_ms)}`),
    ),
  );
}

/**
 * @param {import("./api.js").Holder[]} holders
 * @param {import("./api.js").PastLease[]} past
 * @param {boolean} showsAll
 */
export function timeline(holders, past, showsAll) {
  // One that has just ended, or has only its minimum hold left, is in both.
  const live = holders.filter(({ token }) => !past.some((lease) => lease.token === token));
  const leases = [...live.reverse(), ...past];
  if (leases.length === 0)
    return card('History', null, empty('The daemon remembers no lease of this name.'));

  const shown = showsAll ? leases : leases.slice(0, ROWS);
  const span = Math.max(1, ...shown.map((lease) => ageOf(lease) + lease.waited_ms));
  const ticks = [`${duration(span)} ago`, `${duration(span / 2)} ago`, 'now'];
  return card(
    'History',
    [h('i', { class: 'key wait' }), 'waiting', h('i', { class: 'key' }), 'holding'],
    h(
      'div',
      { class: 'ticks', 'aria-hidden': 'true' },
      h(
        'div',
        {},
        ticks.map((tick) => h('span', {}, tick)),
      ),
    ),
    h(
      'ol',
      { class: 'timeline' },
      shown.map((lease) => row(lease, span)),
    ),
    shown.length < leases.length &&
      h('footer', {}, h('button', { 'data-action': 'whole-history' }, `Show all ${leases.length}`)),
  );
}
