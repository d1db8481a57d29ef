// The parts that several views are made of.

import { h } from './dom.js';
import { count, sentence } from './format.js';

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * @param {string} title
 * @param {Content} aside
 * @param {Content[]} content
 */
export function card(title, aside, ...content) {
  return h(
    'section',
    { class: 'card', 'aria-label': title, 'data-key': title },
    h('header', {}, h('h2', {}, title), h('span', { class: 'muted' }, aside)),
    ...content,
  );
}

/** @param {Content[]} content */
export function empty(...content) {
  return h('p', { class: 'empty' }, ...content);
}

/**
 * Says why what is shown is out of date, or missing.
 * @param {Error | null} error
 */
export function staleNote(error) {
  return error && h('p', { class: 'stale' }, `Not up to date. ${sentence(error.message)}`);
}

/**
 * @param {Tone} tone
 * @param {string} text
 * @param {string} [meaning]
 */
export function badge(tone, text, meaning) {
  return h('span', { class: `badge ${tone}`, title: meaning }, text);
}

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row, index: number) => Content, class?: string}} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string | number} keyOf
 * @param {(Column<Row> | false)[]} wanted
 */
export function table(rows, keyOf, wanted) {
  const columns = wanted.flatMap((column) => column || []);
  const heads = columns.map((column) =>
    h('th', { scope: 'col', class: column.class }, column.title),
  );
  const body = rows.map((row, index) =>
    h(
      'tr',
      { 'data-key': keyOf(row, index) },
      columns.map(({ title, cell, class: style }) =>
        h('td', { 'data-title': title, class: style }, h('div', {}, cell(row, index))),
      ),
    ),
  );
  return h('table', {}, h('thead', {}, h('tr', {}, heads)), h('tbody', {}, body));
}

/**
 * A user's text. Marks that change its direction are spelled out, since they could make one name
 * look like another.
 * @param {string} text
 */
export function label(text) {
  const parts = text
    .split(/(\p{Bidi_Control})/u)
    .map((part, index) =>
      index % 2 === 0
        ? part
        : h('code', {}, `\\u${part.charCodeAt(0).toString(16).padStart(4, '0')}`),
    );
  return h('bdi', {}, parts);
}

/** @param {string} name */
export function lockAddress(name) {
  return `#/lock?${new URLSearchParams({ name })}`;
}

/** @param {string} name */
export function lockLink(name) {
  return h('a', { href: lockAddress(name), class: 'name' }, label(name));
}

/** @param {string[]} names */
export function lockLinks(names) {
  return names.map((name, index) => [index > 0 && ', ', lockLink(name)]);
}

/**
 * The best name that there is for whoever holds or waits.
 * @param {import("./api.js").Party} party
 */
export function who({ owner, user, peer }) {
  return label(owner || user || peer || 'unknown');
}

/** @param {number} waiters */
export function waiting(waiters) {
  return waiters > 0
    ? badge('warn', count(waiters, 'waiter'))
    : h('span', { class: 'muted' }, 'none');
}

/** @param {import("./api.js").Holder} holder */
export function holderBadges(holder) {
  return [
    holder.revoked && badge('bad', 'revoked', 'The lock frees when it is released or expires.'),
    holder.unconfirmed && badge('warn', 'unconfirmed', 'Its holder has yet to reclaim it.'),
    holder.ended &&
      badge('plain', 'minimum hold', 'The lease has ended, but still keeps others out.'),
    holder.pin_ms !== undefined && badge('info', 'pinned', 'It lasts without renewals.'),
  ];
}

/**
 * Text in which backquotes mark commands, as in the daemon's advice.
 * @param {string} text
 */
export function prose(text) {
  return text.split('`').map((part, index) => (index % 2 === 1 ? h('code', {}, part) : part));
}
