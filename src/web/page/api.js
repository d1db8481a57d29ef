// The HTTP API, which is all that the page uses. openapi.json describes these types in full.

/**
 * @typedef {object} Party What holders, waiters and past leases have in common.
 * @property {string} owner
 * @property {string} peer
 * @property {string} user
 * @property {"exclusive" | "shared" | "semaphore"} kind
 * @property {number} [limit]
 * @property {number} [slot]
 * @property {string[]} [names]
 * @property {number} waited_ms
 */

/**
 * @typedef {Party & {
 *   token: number, ttl_ms: number, held_ms: number, renewed_ms_ago: number,
 *   keep_ms?: number, max_hold_ms?: number, min_hold_ms?: number, pin_ms?: number,
 *   revoked?: boolean, unconfirmed?: boolean, ended?: boolean, waits_for?: string[],
 * }} Holder
 * @typedef {Party & {token: number, held_ms: number, ended_ms_ago: number, reason: string}} PastLease
 * @typedef {{
 *   name: string, holders: Holder[], waiters: Party[], holder_count: number, waiter_count: number,
 * }} Lock
 * @typedef {Holder & {name: string, waiters: number}} OldHolder
 * @typedef {{name: string, conflicts: number, waiters: number, waited_ms?: number}} Contended
 */

/**
 * @typedef {{
 *   role: string, state: "serving" | "waiting" | "standby" | "grace" | "stopped",
 *   problem?: string, leader?: string, linked?: boolean,
 *   grace_ms?: number, grace_cause?: string, first_start?: boolean,
 *   namespace: string, version: string, uptime_ms: number,
 *   leases: number, waiters: number, grants: number, queued: number, lost: number,
 *   oldest_waiter_ms: number, oldest_holder_ms: number, commit_us: number, commits_timed: number,
 * }} Stats
 * @typedef {{
 *   address: string, role: string, version: string, uptime_ms: number,
 *   heir?: boolean, linked?: boolean, stats?: Stats,
 * }} Member
 * @typedef {{
 *   address: string,
 *   redis: {
 *     kind?: string, up: boolean, address?: string, server?: string,
 *     used_bytes?: number, max_bytes?: number, synced?: boolean, replicas?: number,
 *   },
 *   findings: {check: string, severity: "risk" | "note", problem: string, cure: string}[],
 * }} Checkup
 * @typedef {{user: string, admin: boolean, prefixes: string[], has_users: boolean}} Caller
 */

/**
 * @typedef {object} Replies
 * @property {Caller} auth
 * @property {Checkup} doctor
 * @property {{leases: PastLease[]}} history
 * @property {{locks: Lock[], cursor: string}} list
 * @property {{members: Member[]}} members
 * @property {{free_in_ms: number}} revoke
 * @property {Stats} stats
 * @property {Lock} status
 * @property {{longest: OldHolder[], contended: Contended[], cursor: string}} top
 */

// Longer than the two seconds for which the daemon holds a request while Redis is away.
const TIMEOUT_MS = 8000;

// Only this tab has it, and the browser never sends it unasked.
const CREDENTIALS_KEY = 'picket.authorization';

/** Fires "refused" when the daemon wants a sign-in. */
export const access = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {string} code The API's, or "NO_ANSWER".
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} verb
 * @param {object} fields
 * @param {string | null} authorization
 */
async function send(verb, fields, authorization) {
  let response, reply;
  try {
    response = await fetch(`v1/${verb}`, {
      method: 'POST',
      body: JSON.stringify(fields),
      headers: { 'Content-Type': 'application/json', ...(authorization && { authorization }) },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    reply = await response.json();
  } catch {
    throw new ApiError('NO_ANSWER', 'the daemon does not answer');
  }
  if (!response.ok) throw new ApiError(reply.error, reply.message);
  return reply;
}

/**
 * @template {keyof Replies} Verb
 * @param {Verb} verb
 * @param {Record<string, string | number | boolean | undefined>} [fields]
 * @returns {Promise<Replies[Verb]>}
 */
export async function call(verb, fields = {}) {
  try {
    return await send(verb, fields, sessionStorage.getItem(CREDENTIALS_KEY));
  } catch (error) {
    if (asApiError(error).code === 'AUTH') access.dispatchEvent(new Event('refused'));
    throw error;
  }
}

/**
 * Any other kind of error is a bug, and is thrown on.
 * @param {unknown} error
 */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  throw error;
}

/**
 * Keeps the credentials if the daemon takes them, and otherwise throws.
 * @param {string} user
 * @param {string} secret
 */
export async function signIn(user, secret) {
  const bytes = new TextEncoder().encode(`${user}:${secret}`);
  const authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
  await send('auth', {}, authorization);
  sessionStorage.setItem(CREDENTIALS_KEY, authorization);
}

/** Returns whether anybody was signed in. */
export function signOut() {
  const wasSignedIn = sessionStorage.getItem(CREDENTIALS_KEY) !== null;
  sessionStorage.removeItem(CREDENTIALS_KEY);
  return wasSignedIn;
}
