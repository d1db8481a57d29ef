// One lock: who has it, who waits for it, what keeps its holders, and what went before.

import { asApiError, call } from './api.js';
import { h, onAction, patch } from './dom.js';
import { count, duration, number, sentence } from './format.js';
import { poll } from './poll.js';
import { confirmRevoke } from './revoke.js';
import { timeline } from './timeline.js';
import { badge, card, empty, holderBadges, label, lockLink, lockLinks } from './widgets.js';
import { staleNote, table, who } from './widgets.js';

/** @typedef {import("./api.js").Lock} Lock */
/** @typedef {import("./api.js").Holder} Holder */
/** @typedef {import("./api.js").Party} Party */

// How many other locks are looked up to follow a chain of waits.
const CHAIN_MAX = 12;

/** @param {Lock} lock */
function awaitedBy(lock) {
  return lock.holders.flatMap((holder) => holder.waits_for ?? []);
}

/**
 * The locks that the holders wait for, those that their holders wait for, and so on.
 * @param {Lock} start
 */
async function followWaits(start) {
  const chain = new Map([[start.name, start]]);
  const names = new Set(awaitedBy(start));
  for (const name of names) {
    if (chain.has(name) || chain.size > CHAIN_MAX) continue;
    try {
      const lock = await call('status', { name });
      chain.set(name, lock);
      for (const next of awaitedBy(lock)) names.add(next);
    } catch (error) {
      if (asApiError(error).code !== 'DENIED') throw error;
    }
  }
  return chain;
}

/**
 * @param {Lock} lock
 * @param {Map<string, Lock>} unshown Each lock is spelled out once, and then taken from here.
 * @param {string[]} path
 * @returns {HTMLElement[]}
 */
function chainItems(lock, unshown, path) {
  const waits = lock.holders.flatMap((holder) =>
    (holder.waits_for ?? []).map((name) => ({ holder, name })),
  );
  return waits.map(({ holder, name }) => {
    const next = unshown.get(name);
    const blocker = next?.holders[0];
    unshown.delete(name);
    const rest = next ? chainItems(next, unshown, [...path, name]) : [];
    return h(
      'li',
      {},
      [h('b', {}, who(holder)), ' waits for ', lockLink(name)],
      blocker && [
        ', which ',
        h('b', {}, who(blocker)),
        ` has held for ${duration(blocker.held_ms)}`,
      ],
      path.includes(name) && badge('bad', 'cycle'),
      blocker && rest.length === 0 && badge('warn', 'the chain ends here'),
      rest.length > 0 && h('ul', {}, rest),
    );
  });
}

/**
 * @param {Lock} lock
 * @param {Map<string, Lock>} chain
 */
function chainCard(lock, chain) {
  const unshown = new Map(chain);
  unshown.delete(lock.name);
  const items = chainItems(lock, unshown, [lock.name]);
  return (
    items.length > 0 && card('What the holders wait for', null, h('ul', { class: 'chain' }, items))
  );
}

/** @param {import("./dom.js").Content[]} content */
function detail(...content) {
  return h('small', {}, ...content);
}

/**
 * @param {Party} party
 * @param {string} name
 * @param {string} verb What it does with its other names.
 */
function partyDetails({ owner, user, peer, names = [] }, name, verb) {
  const origin = [owner && user && `user ${user}`, (owner || user) && peer].filter(Boolean);
  const others = names.filter((other) => other !== name);
  return [
    origin.length > 0 && detail(label(origin.join(' · '))),
    others.length > 0 && detail(`also ${verb} `, lockLinks(others)),
  ];
}

/** @param {Party} party */
function kindOf({ kind, slot, limit }) {
  if (kind !== 'semaphore') return kind;
  return slot === undefined ? `a slot of ${limit}` : `slot ${slot} of ${limit}`;
}

/** @param {Holder} holder */
function ending({ ttl_ms, pin_ms, keep_ms, max_hold_ms, min_hold_ms, ended }) {
  return [
    duration(ended ? (min_hold_ms ?? 0) : Math.max(ttl_ms, pin_ms ?? 0)),
    keep_ms !== undefined && detail(`kept for up to ${duration(keep_ms)}`),
    max_hold_ms !== undefined && detail(`${duration(max_hold_ms)} at most`),
    min_hold_ms !== undefined && !ended && detail(`${duration(min_hold_ms)} at least`),
  ];
}

/**
 * @param {Lock} lock
 * @param {boolean} mayRevoke
 */
function holdersTable({ name, holders }, mayRevoke) {
  if (holders.length === 0) return empty('Nobody holds this lock.');
  /** @param {Holder} holder */
  const revokeButton = ({ token }) =>
    h('button', { class: 'danger', 'data-action': 'revoke', 'data-token': token }, 'Revoke…');
  return table(holders, (holder) => holder.token, [
    {
      title: 'Holder',
      cell: (holder) => [who(holder), holderBadges(holder), partyDetails(holder, name, 'holds')],
      class: 'lead',
    },
    { title: 'Token', cell: (holder) => h('code', {}, String(holder.token)) },
    { title: 'Kind', cell: kindOf },
    { title: 'Held for', cell: (holder) => duration(holder.held_ms), class: 'figure' },
    {
      title: 'Renewed',
      cell: (holder) => `${duration(holder.renewed_ms_ago)} ago`,
      class: 'figure',
    },
    { title: 'Expires in', cell: ending, class: 'figure' },
    mayRevoke && { title: 'Action', cell: revokeButton, class: 'action' },
  ]);
}

/** @param {Lock} lock */
function queueTable({ name, waiters }) {
  if (waiters.length === 0) return empty('Nobody is waiting.');
  return table(waiters, (waiter, index) => index, [
    { title: 'Place', cell: (waiter, index) => String(index + 1), class: 'place' },
    {
      title: 'Waiter',
      cell: (waiter) => [who(waiter), partyDetails(waiter, name, 'waits for')],
      class: 'lead',
    },
    { title: 'Wants', cell: kindOf },
    { title: 'Waiting for', cell: (waiter) => duration(waiter.waited_ms), class: 'figure' },
  ]);
}

/**
 * @param {number} shown
 * @param {number} total
 */
function portion(shown, total) {
  return shown < total && `the first ${shown} of ${number(total)}`;
}

/** @param {Lock} lock */
function stateBadges({ holder_count, waiter_count }) {
  return [
    holder_count > 0 ? badge('info', 'held') : badge('good', 'free'),
    waiter_count > 0 && badge('warn', count(waiter_count, 'waiter')),
  ];
}

/** @type {import("./main.js").View} */
export function showLock(root, { parameters, caller, health, signal }) {
  const name = parameters.get('name') ?? '';
  /** @type {{lock: Lock, chain: Map<string, Lock>, past: import("./api.js").PastLease[]} | null} */
  let known = null;
  /** @type {Error | null} */
  let error = null;
  let outcome = '';
  let showsAll = false;

  /** @param {NonNullable<typeof known>} _ */
  function cards({ lock, chain, past }) {
    const { holders, holder_count, waiters, waiter_count } = lock;
    return [
      card('Holders', portion(holders.length, holder_count), holdersTable(lock, caller.admin)),
      chainCard(lock, chain),
      card('Queue', portion(waiters.length, waiter_count), queueTable(lock)),
      timeline(holders, past, showsAll),
    ];
  }

  function draw() {
    const mayRevokeAll = caller.admin && (known?.lock.holder_count ?? 0) > 1;
    const title = h(
      'div',
      { class: 'title' },
      h('h1', {}, label(name)),
      known && stateBadges(known.lock),
      mayRevokeAll && h('button', { class: 'danger', 'data-action': 'revoke' }, 'Revoke all…'),
    );
    patch(
      root,
      h('a', { href: '#/locks', class: 'back' }, 'Locks'),
      h(
        'div',
        {},
        title,
        h('div', { role: 'status' }, outcome && h('p', { class: 'done' }, outcome)),
      ),
      known && !health.isOut && staleNote(error),
      known
        ? cards(known)
        : card('Lock', null, empty(error ? sentence(error.message) : 'Loading…')),
    );
  }

  async function refresh() {
    const [lock, { leases }] = await Promise.all([
      call('status', { name }),
      call('history', { name }),
    ]);
    known = { lock, chain: await followWaits(lock), past: leases };
    error = null;
    draw();
  }

  /** @param {Error} failure */
  function failed(failure) {
    error = failure;
    draw();
  }

  onAction(root, 'revoke', async ({ token }) => {
    const holder = known?.lock.holders.find((each) => String(each.token) === token);
    if (token !== undefined && !holder) return;
    outcome = await confirmRevoke(name, holder ?? null, signal);
    await refresh().catch(failed);
  });
  onAction(root, 'whole-history', () => {
    showsAll = true;
    draw();
  });
  poll(refresh, { signal, failed });
  draw();
  return name;
}
