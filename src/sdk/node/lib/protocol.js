// The words of requests and replies, as picket-protocol(7) defines them, and their errors.
'use strict';

/** @typedef {import('../index').ErrorCode} ErrorCode */

const NAME_MAX = 512;
const OWNER_MAX = 128;
const DURATION_MAX = 365 * 86_400_000;
const UNPRINTABLE = /[\p{Cc}\p{Cs}]/gu;

/** @type {Record<string, ErrorCode>} */
const CODES = {
  AUTH: 'DENIED',
  CONFLICT: 'CONFLICT',
  DENIED: 'DENIED',
  LIMIT: 'LIMIT',
  SYNTAX: 'INVALID',
};

class PicketError extends Error {
  /** @param {ErrorCode} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
PicketError.prototype.name = 'PicketError';

/** @param {string} message */
const invalid = (message) => new PicketError('INVALID', message);

/** @param {string} name @param {string} reason */
function lost(name, reason) {
  const message = `the lock ${JSON.stringify(name)} was lost: ${reason}`;
  return Object.assign(new PicketError('LOST', message), { reason });
}

/**
 * The limit is checked here, because a daemon ends the connection at an over-long request.
 * @param {string} what @param {unknown} text @param {number} limit
 */
function quote(what, text, limit) {
  if (typeof text !== 'string') throw invalid(`${what} must be a string, not ${typeof text}`);
  if (text.search(UNPRINTABLE) >= 0) {
    throw invalid(`${what} holds a control character, or is not Unicode`);
  }
  if (Buffer.byteLength(text) > limit) throw invalid(`${what} is longer than ${limit} bytes`);
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

/** @param {unknown} name */
const quoteName = (name) => quote("the lock's name", name, NAME_MAX);

/** @param {unknown} owner */
const quoteOwner = (owner) => quote('the owner', owner, OWNER_MAX);

/** @param {string} what @param {unknown} value @param {number} [least] */
function milliseconds(what, value, least = 0) {
  if (typeof value === 'number' && value >= least && value <= DURATION_MAX) return value;
  throw invalid(`${what} must be a number of milliseconds, from ${least} up to 365 days`);
}

/** @param {string} what @param {unknown} value */
function whole(what, value) {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value > 0) return value;
  throw invalid(`${what} must be a whole number above 0`);
}

/** @param {string} what @param {unknown} value */
function flag(what, value) {
  if (typeof value === 'boolean') return value;
  throw invalid(`${what} must be true or false`);
}

/** @param {unknown} options */
function checkObject(options) {
  if (typeof options !== 'object' || options === null) throw invalid('options must be an object');
}

/**
 * A misspelt option would otherwise take a lock on terms that nobody meant.
 * @param {object} options @param {readonly string[]} known
 */
function checkKeys(options, known) {
  checkObject(options);
  for (const key of Object.keys(options)) {
    if (!known.includes(key)) throw invalid(`unknown option "${key}": use ${known.join(', ')}`);
  }
}

/** @param {string} key @param {number} duration */
const option = (key, duration) =>
  duration === Infinity ? ` ${key}=forever` : ` ${key}=${Math.ceil(duration)}ms`;

/** @param {string} reply */
function fields(reply) {
  /** @type {Record<string, string | undefined>} */
  const found = {};
  for (const [, key, quoted, bare] of reply.matchAll(/ (\w+)=(?:"((?:[^"\\]|\\.)*)"|([^ ]*))/gs)) {
    found[key] = bare ?? quoted.replace(/\\(.)/g, '$1');
  }
  return found;
}

/**
 * A number in an OK about a lease.
 * @param {string} reply @param {string} key with a blank before it and `=` after it
 */
function numberAt(reply, key) {
  const at = reply.indexOf(key);
  return at < 0 ? undefined : parseInt(reply.slice(at + key.length), 10);
}

/** @param {string} reply */
const tokenOf = (reply) => parseInt(reply.slice(3), 10);

/** @param {string} reply */
const isGrace = (reply) => reply.startsWith('ERR UNAVAILABLE reason=grace');

/** @param {string} reply */
const lossReason = (reply) => fields(reply).reason ?? 'unknown';

/**
 * The error for any reply but OK.
 * @param {string} reply
 * @returns {PicketError}
 */
function refusal(reply, name = '') {
  if (reply.startsWith('LOST')) return lost(name, lossReason(reply));
  if (reply.startsWith('BUSY')) return busy(fields(reply), JSON.stringify(name));
  const [, code, ...words] = reply.replace(UNPRINTABLE, '?').split(' ');
  return new PicketError(CODES[code] ?? 'UNAVAILABLE', words.join(' '));
}

/** @param {Record<string, string | undefined>} found @param {string} name */
function busy({ owner = '', ttl_ms, waiters, reason, cycle }, name) {
  const details = { owner, ttl: Number(ttl_ms), waiters: Number(waiters) };
  if (reason === 'deadlock') {
    const message = `waiting for ${name} is a deadlock: ${cycle}`;
    return Object.assign(new PicketError('DEADLOCK', message), details, { cycle });
  }
  const message = `the lock ${name} is held${owner && ` by ${JSON.stringify(owner)}`}`;
  return Object.assign(new PicketError('BUSY', message), details);
}

/**
 * An earlier copy of a RELEASE that is in doubt may be what ended the lease.
 * @param {string} name @param {string | Error} reply @param {boolean} inDoubt
 */
function judgeRelease(name, reply, inDoubt) {
  if (typeof reply !== 'string') return reply;
  if (reply.startsWith('OK')) return undefined;
  const isOwnDoing =
    inDoubt && reply.startsWith('LOST') && !['revoked', 'displaced'].includes(lossReason(reply));
  return isOwnDoing ? undefined : refusal(reply, name);
}

module.exports = {
  OWNER_MAX,
  PicketError,
  UNPRINTABLE,
  checkKeys,
  checkObject,
  fields,
  flag,
  invalid,
  isGrace,
  judgeRelease,
  lossReason,
  lost,
  milliseconds,
  numberAt,
  option,
  quote,
  quoteName,
  quoteOwner,
  refusal,
  tokenOf,
  whole,
};
