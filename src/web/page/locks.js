// The list of locks. The daemon does the searching, so the page never has more than it shows.

import { asApiError, call } from './api.js';
import { h, onAction, patch } from './dom.js';
import { count, duration, number } from './format.js';
import { poll } from './poll.js';
import { empty, holderBadges, label, lockAddress, lockLink } from './widgets.js';
import { staleNote, table, waiting, who } from './widgets.js';

/** @typedef {import("./api.js").Lock} Lock */
/** @typedef {{locks: Lock[], state: "searching" | "more" | "all"}} Results */

const ROWS_STEP = 100;
const ROWS_MAX = 1000;
const TYPING_PAUSE_MS = 150;

/**
 * A whole name is found at once, however large the table.
 * @param {string} name
 */
async function findExactly(name) {
  try {
    const lock = await call('status', { name });
    return lock.holder_count + lock.waiter_count > 0 ? [lock] : [];
  } catch (error) {
    if (['DENIED', 'SYNTAX', 'LIMIT'].includes(asApiError(error).code)) return [];
    throw error;
  }
}

/**
 * @param {string} query
 * @param {number} rows
 * @param {AbortSignal} signal
 * @param {(results: Results) => void} progress Called whenever there are more.
 * @returns {Promise<Results>}
 */
async function search(query, rows, signal, progress) {
  const exact = query === '' ? [] : await findExactly(query);
  /** @type {Lock[]} */
  const others = [];
  const found = () => [...exact, ...others.sort((a, b) => (a.name < b.name ? -1 : 1))];
  let cursor = '0';
  let reported = 0;
  do {
    if (exact.length + others.length > reported) progress({ locks: found(), state: 'searching' });
    reported = exact.length + others.length;
    const fields = { cursor, count: rows - others.length, contains: query || undefined };
    const page = await call('list', fields);
    others.push(...page.locks.filter((lock) => lock.name !== exact[0]?.name));
    cursor = page.cursor;
  } while (cursor !== '0' && others.length < rows && !signal.aborted);
  return { locks: found(), state: cursor === '0' ? 'all' : 'more' };
}

/** @param {Lock} lock */
function holdersOf({ holders: [first], holder_count }) {
  if (!first) return h('span', { class: 'muted' }, 'nobody');
  const others = holder_count > 1 && ` and ${number(holder_count - 1)} more`;
  return [who(first), others && h('span', { class: 'muted' }, others), holderBadges(first)];
}

/** @param {Lock} lock */
function kindOf({ holders, waiters, holder_count }) {
  const { kind, limit } = holders[0] ?? waiters[0] ?? {};
  return kind === 'semaphore' ? `semaphore, ${holder_count} of ${limit}` : kind;
}

/** @param {Lock[]} locks */
function locksTable(locks) {
  return table(locks, (lock) => lock.name, [
    { title: 'Lock', cell: (lock) => lockLink(lock.name), class: 'lead' },
    { title: 'Holder', cell: holdersOf },
    { title: 'Kind', cell: kindOf },
    {
      title: 'Held for',
      cell: ({ holders: [first] }) => (first ? duration(first.held_ms) : '–'),
      class: 'figure',
    },
    { title: 'Queue', cell: (lock) => waiting(lock.waiter_count), class: 'figure' },
  ]);
}

/** @param {Results} results */
function summary({ locks, state }) {
  if (state === 'searching') return 'Searching…';
  return state === 'all' ? count(locks.length, 'lock') : `${number(locks.length)} shown`;
}

/**
 * @param {Results} results
 * @param {string} query
 * @param {number} rows
 */
function listing({ locks, state }, query, rows) {
  if (locks.length === 0 && state === 'searching') return empty('Searching…');
  if (locks.length === 0 && query === '') return empty('No lock is held.');
  if (locks.length === 0)
    return empty(
      ['No lock in use has “', label(query), '” in its name. '],
      h('a', { href: lockAddress(query) }, 'See the history of that name.'),
    );
  const more =
    rows < ROWS_MAX
      ? h('button', { 'data-action': 'more' }, 'Show more')
      : 'There are more: narrow the search.';
  return [locksTable(locks), state === 'more' && h('footer', {}, more)];
}

/** @type {import("./main.js").View} */
export function showLocks(root, { parameters, signal }) {
  const input = h('input', {
    type: 'search',
    value: parameters.get('q') ?? '',
    placeholder: 'Search by any part of a name',
    'aria-label': 'Search locks',
    'aria-keyshortcuts': '/',
    autocapitalize: 'off',
    autocomplete: 'off',
    spellcheck: 'false',
  });
  const status = h('span', { class: 'muted' });
  const list = h('section', { class: 'card', 'aria-label': 'Locks' });
  let current = new AbortController();
  let rows = ROWS_STEP;
  let typing = 0;
  /** @type {Results} */
  let results = { locks: [], state: 'searching' };

  /** @param {Error | null} error */
  function draw(error) {
    patch(status, summary(results));
    patch(list, staleNote(error), listing(results, input.value.trim(), rows));
  }

  /** @param {boolean} isNewQuery Its results are shown as they come. */
  function start(isNewQuery) {
    current.abort();
    current = new AbortController();
    const mine = current.signal;
    const query = input.value.trim();
    /** @param {Results} found */
    const show = (found) => {
      if (mine.aborted) return;
      results = found;
      draw(null);
    };
    const round = async () => {
      show(await search(query, rows, mine, (soFar) => isNewQuery && show(soFar)));
      isNewQuery = false;
    };
    show({ locks: isNewQuery ? [] : results.locks, state: isNewQuery ? 'searching' : 'more' });
    poll(round, { signal: mine, failed: draw, heavy: true, interval: 2000 });
  }

  function onTypingPause() {
    const query = input.value.trim();
    history.replaceState(null, '', `#/locks${query && `?${new URLSearchParams({ q: query })}`}`);
    rows = ROWS_STEP;
    start(true);
  }

  input.addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(onTypingPause, TYPING_PAUSE_MS);
  });
  onAction(list, 'more', () => {
    rows += ROWS_STEP;
    start(false);
  });
  signal.addEventListener('abort', () => {
    clearTimeout(typing);
    current.abort();
  });
  root.append(
    h('h1', {}, 'Locks'),
    h('div', { class: 'search', role: 'search' }, input, status),
    list,
  );
  start(true);
  return 'Locks';
}
