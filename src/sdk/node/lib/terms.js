// What a program asks of a lock, checked and quoted.
'use strict';

const {
  checkKeys,
  flag,
  invalid,
  milliseconds,
  quoteName,
  quoteOwner,
  whole,
} = require('./protocol');

/** @typedef {ReturnType<typeof readTerms>} Terms */

const NAMES_MAX = 32;
const KEYS = 'ttl wait signal mode limit owner watchdog keep maxHold minHold pin holding'.split(
  ' ',
);

/** Durations are zero if not given.
 * @param {import('../index').Names} names @param {import('../index').LockOptions} options */
function readTerms(names, options) {
  checkKeys(options, KEYS);
  const { ttl, wait = Infinity, mode = 'exclusive', limit, owner, watchdog = true } = options;
  const { keep = 0, maxHold = 0, minHold = 0, pin = 0 } = options;
  const [name, ...others] = Array.isArray(names) ? names : [names];
  if (others.length >= NAMES_MAX) throw invalid(`a lock can have at most ${NAMES_MAX} names`);
  if (mode !== 'exclusive' && mode !== 'shared') throw invalid('mode must be exclusive or shared');

  let kind = mode === 'shared' ? ' shared=yes' : '';
  if (limit !== undefined) kind += ` limit=${whole('limit', limit)}`;
  for (const other of others) kind += ` and=${quoteName(other)}`;
  return {
    word: quoteName(name),
    name: String(name),
    kind,
    owner: owner === undefined ? '' : quoteOwner(owner),
    ttl: ttl === undefined ? 0 : milliseconds('ttl', ttl, 1),
    wait: wait === Infinity ? wait : milliseconds('wait', wait),
    keep: milliseconds('keep', keep),
    maxHold: milliseconds('maxHold', maxHold),
    minHold: milliseconds('minHold', minHold),
    pin: milliseconds('pin', pin),
    watchdog: flag('watchdog', watchdog),
  };
}

module.exports = { readTerms };
